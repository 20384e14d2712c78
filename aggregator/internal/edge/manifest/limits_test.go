package manifest

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestRequestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		most int
		text func(int) string
		want string
	}{
		"bytes":      {MaxRequestBytes, func(n int) string { return podWith("") + "#" + strings.Repeat("x", n-len(podWith(""))-1) }, "limit of 8 MiB"},
		"containers": {128, func(n int) string { return own("pods: [{containers: [" + strings.Repeat("{},", n) + "]}]") }, "limit of 128"},
		"replicas": {100_000, func(n int) string {
			return object("apps/v1", "Deployment", fmt.Sprintf("replicas: %d, %s", n, template))
		}, "limit of 100,000"},
		"a gang": {100_000, func(n int) string { return jobOf(n, required) }, "limit of 100,000"},
		"a gang and its leader": {100_000, func(n int) string {
			return own(fmt.Sprintf("gangs: [{workers: {count: %d, containers: [{}]}, leader: {containers: [{}]}}]", n-1))
		}, "limit of 100,000"},
		"two gangs": {100_000, func(n int) string {
			return jobOf(n-1, required) + "---\n" + strings.Replace(jobOf(1, required), "name: w", "name: v", 1)
		}, "limit of 100,000"},
		"nesting": {100, func(n int) string {
			return podWith("") + "status: " + strings.Repeat("{a: ", n-1) + "1" + strings.Repeat("}", n-1)
		}, "limit of 100 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := Request([]byte(c.text(c.most)), "f"); err != nil {
				t.Error(err)
			}
			_, _, err := Request([]byte(c.text(c.most+1)), "f")
			wantBadInput(t, err, c.want)
		})
	}
}

func TestSixteenLevelsInEveryFormat(t *testing.T) {
	labels := func(count int) (all []string) {
		for i := range count {
			all = append(all, fmt.Sprint("l", i))
		}
		return all
	}
	for name, text := range map[string]func(int) string{
		"Slurm": func(n int) string { return switchChain(n - 1) },
		"Kueue": func(n int) string { return kueueLevels(labels(n)...) },
		"own": func(n int) string {
			return object(headroomAPIVersion, "Topology", "levels: [{nodeLabel: "+strings.Join(labels(n), "}, {nodeLabel: ")+"}]")
		},
		"Sakkara": func(n int) string {
			return configMap("sakkara.topology", "level-names", `["`+strings.Join(labels(n+1), `", "`)+`"]`, "tree", strings.Repeat(`{"a": `, n+1)+"{}"+strings.Repeat("}", n+1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Definitions([]byte(text(16)), "f"); err != nil {
				t.Error(err)
			}
			_, err := Definitions([]byte(text(17)), "f")
			wantBadInput(t, err, "limit of 16")
		})
	}
}

// untouched is an endless stream that costs nothing, since it leaves the buffer as it is.
type untouched struct{}

func (untouched) Read(p []byte) (int, error) { return len(p), nil }

func TestObjectFileOfFourGibibytes(t *testing.T) {
	read := func(size int64) error {
		_, err := io.Copy(io.Discard, &cappedReader{r: io.LimitReader(untouched{}, size), source: "f", left: maxFileBytes})
		return err
	}
	if err := read(4 << 30); err != nil {
		t.Error(err)
	}
	wantBadInput(t, read(4<<30+1), "f: larger than the limit of 4 GiB")
}
