package textfile

import (
	"errors"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, file := range map[string]string{
		"UTF-8":             "ü\nb\n",
		"UTF-8 with a mark": "\uFEFFü\nb\n",
		"joined files":      "\uFEFFü\r\n\uFEFFb\r\n",
		"CR":                "ü\rb\r",
		"UTF-16LE":          "\xff\xfe\xfc\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":          "\xfe\xff\x00\xfc\x00\n\x00b\x00\n",
	} {
		got, err := Decode([]byte(file))
		if string(got) != "ü\nb\n" || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestUTF16WithoutAMarkIsRefused(t *testing.T) {
	for _, file := range []string{"a\x00\n\x00", "\x00a\x00\n"} {
		got, err := Decode([]byte(file))
		if !errors.Is(err, ErrNotText) {
			t.Errorf("%q: got %q, %v", file, got, err)
		}
	}
}
