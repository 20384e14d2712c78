package spelling

import "testing"

func TestNearest(t *testing.T) {
	known := []string{"zone", "rack", "block", "back"}
	for typed, want := range map[string]string{
		"rakc":  "rack",
		"BLOCK": "block",
		"pack":  "back", // Of equally near names, the first in alphabetical order wins.
	} {
		if got := Nearest(typed, known); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
	if got := Nearest("rack", nil); got != "" {
		t.Errorf("with no known names: got %q", got)
	}
}

func TestClose(t *testing.T) {
	if !Close("nvidia.com/gpus", "nvidia.com/gpu") {
		t.Error("a name with one extra letter is not close")
	}
	if Close("zone", "rack") {
		t.Error("unrelated names are close")
	}
}
