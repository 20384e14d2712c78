package amount

import (
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzQuantity(f *testing.F) {
	seeded.Fuzz(f, 300, []string{"1500m", "2.5Gi", "1e3", "8Ei", "0", "12345678k"}, func(t *testing.T, text string) {
		for _, name := range []string{CPU, Memory, "a.io/b", ClassPrefix + "c"} {
			got, err := Parse(map[string]string{name: text})
			if err != nil {
				if !strings.HasPrefix(err.Error(), name+": ") || len(err.Error()) > 500 {
					t.Fatal(err)
				}
				continue
			}
			again, err := Parse(map[string]string{name: Format(name, got[name])})
			if got[name] < 0 || got[name] > Max || err != nil || again[name] != got[name] {
				t.Fatalf("%q of %s is %d, which reads back as %d, %v", text, name, got[name], again[name], err)
			}
		}
	})
}
