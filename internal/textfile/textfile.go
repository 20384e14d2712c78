// Package textfile turns the bytes of a user's file into UTF-8 text.
package textfile

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is the error for a file that holds NUL characters, which no format that Headroom reads allows.
var ErrNotText = errors.New("holds NUL bytes, so it is binary data or UTF-16 without a byte-order mark; save it as UTF-8")

// NewReader decodes r as UTF-16 if r starts with that byte-order mark, and as UTF-8 otherwise.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// Decode returns the normalized text of a whole file.
func Decode(file []byte) ([]byte, error) {
	text, err := io.ReadAll(NewReader(bytes.NewReader(file)))
	if err != nil {
		return nil, err
	}
	return Normalize(text)
}

// Normalize gives decoded text LF line ends. It also drops a byte-order mark
// at the start of a line, which is what joining files with cat leaves behind.
func Normalize(text []byte) ([]byte, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, ErrNotText
	}
	for _, lineEnd := range []string{"\r\n", "\r", "\n\uFEFF"} {
		// ReplaceAll copies the text even if it replaces nothing, and the text may be very long.
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return text, nil
}
