package manifest

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PlainText is plainText for a file that has been read whole.
func PlainText(file []byte) io.Reader { return plainText(bytes.NewReader(file), "", int64(len(file))) }

// plainText turns what editors and shells save into UTF-8 with LF line ends.
// It gives an Error once r has held more than limit bytes.
func plainText(r io.Reader, source string, limit int64) *bufio.Reader {
	raw := bufio.NewReader(&cappedReader{r: r, source: source, left: limit})
	start, err := raw.Peek(2)
	if err != nil && err != io.EOF {
		// Peek has consumed the error, and r may not repeat it.
		raw.Reset(failedReader{err})
	}
	// Without a byte-order mark, UTF-16 shows in the zero half of an ASCII character.
	encoding := unicode.UTF8
	switch {
	case len(start) < 2:
	case start[0] == 0 && start[1] != 0:
		encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case start[0] != 0 && start[1] == 0:
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	decoded := transform.NewReader(raw, unicode.BOMOverride(encoding.NewDecoder()))
	return bufio.NewReaderSize(&lineEndReader{r: decoded}, 64<<10)
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }

type cappedReader struct {
	r      io.Reader
	source string
	left   int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.left -= int64(n)
	if c.left < 0 {
		return 0, &Error{Place: c.source, Problem: "larger than the limit of 4 GiB for an object file; split it"}
	}
	return n, err
}

// lineEndReader turns CRLF and CR into LF.
type lineEndReader struct {
	r       io.Reader
	afterCR bool
}

func (l *lineEndReader) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		switch {
		case c == '\r':
			kept = append(kept, '\n')
		case c != '\n' || !l.afterCR:
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}
