package history

import "testing"

func TestParseDeviceName(t *testing.T) {
	for text, want := range map[string]DeviceName{
		"0000:3b:00.0":     "0000:3b:00.0",
		"3B:00.0":          "0000:3b:00.0",
		"00000001:3B:00.0": "0001:3b:00.0",
		"GPU-8F6c":         "gpu-8f6c",
	} {
		if got := ParseDeviceName(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
