package class

import (
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzNumber(f *testing.F) {
	seeded.Fuzz(f, 300, []string{"40Gi", "12.5 GB/s", "100Gbps", "1e3", "-0.5", "3m"}, func(t *testing.T, text string) {
		number, _, ok := ParseNumber(text)
		n := Thousandths(number)
		if n < 0 || n > MaxAmount || !ok && n != 0 {
			t.Fatalf("%q is %d thousandths, and a number: %v", text, n, ok)
		}
		if again, _, ok := ParseNumber(Quantity(n).String()); !ok || Thousandths(again) != n {
			t.Fatalf("%q is %d thousandths, which read back as %v", text, n, &again)
		}
	})
}
