package collector_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/collector"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestLimitsOfOneNode(t *testing.T) {
	for what, c := range map[string]struct {
		most  int
		files func(int) files
		count func(*headroomv1.NodeSnapshot) int
	}{
		"CPUs": {4096, func(n int) files { return machine().put("root/sys/devices/system/cpu/online", fmt.Sprint("0-", n-1)) },
			func(s *headroomv1.NodeSnapshot) int { return cpuset.MustParse(s.Machine.OnlineCpus).Len() }},
		"NUMA nodes": {1024, func(n int) files {
			f := machine()
			for id := 2; id < n; id++ {
				f.put(fmt.Sprintf("root/sys/devices/system/node/node%d/cpulist", id), "")
			}
			return f
		}, func(s *headroomv1.NodeSnapshot) int { return len(s.Machine.NumaNodes) }},
		"devices": {16384, func(n int) files {
			var ids []string
			for i := range n {
				ids = append(ids, fmt.Sprint("d", i, "x"))
			}
			return node{unmanaged: true}.files().put(offersFile, object{"devices": []object{{"resourceName": gpu, "deviceIds": ids}}})
		}, func(s *headroomv1.NodeSnapshot) int { return len(s.Devices) }},
		"pods": {2000, func(n int) files {
			var pods []object
			for i := range n {
				pods = append(pods, object{"namespace": "ns", "name": fmt.Sprint("p", i)})
			}
			return node{unmanaged: true, without: onlyList}.files().put(listFile, object{"podResources": pods})
		}, func(s *headroomv1.NodeSnapshot) int { return len(s.Pods) }},
	} {
		t.Run(what, func(t *testing.T) {
			assertEqual(t, what, c.most, c.count(must(readArchive(archiveOf(c.files(c.most), ""))).Read(t.Context()).Snapshot))
			_, err := readArchive(archiveOf(c.files(c.most+1), ""))
			assertBadInput(t, err, fmt.Sprintf("%d %s are over the limit of %d", c.most+1, what, c.most))
		})
	}
}

func TestLimitOfASnapshot(t *testing.T) {
	open := func(padding int) (*collector.Collector, error) {
		return collector.OpenCaptureFS(fstest.MapFS(machine()), "n", collector.Options{Labels: map[string]string{"a": strings.Repeat("x", padding)}})
	}
	const some = 15 << 20
	padding := some + 16<<20 - proto.Size(must(open(some)).Read(t.Context()).Snapshot)
	must(open(padding))
	_, err := open(padding + 1)
	assertBadInput(t, err, "over the limit of 16777216")
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestLimitOfACapture(t *testing.T) {
	archive := archiveOf(machine(), "")
	padded := func(size int64) error {
		_, err := collector.ReadCapture(io.LimitReader(io.MultiReader(bytes.NewReader(archive), zeros{}), size), "n", collector.Options{})
		return err
	}
	check(padded(512 << 20))
	assertBadInput(t, padded(512<<20+1), "over the limit of 512 MiB")
	assertBadInput(t, padded(math.MaxInt64), "over the limit of 512 MiB")
}
