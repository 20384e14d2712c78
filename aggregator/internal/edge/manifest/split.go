package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// A batch is a document's text. A long list comes as several batches, each
// with the text that precedes the items, so that each parses alone.
type batch struct {
	text []byte
	// line plus a line's index in text is its number in the file.
	line int
	// more says that the list goes on in the next batch.
	more bool
}

// errKeepWhole asks the splitter to keep a batch and add the rest of its list to it.
var errKeepWhole = errors.New("later items may refer to this batch")

// splitter cuts a stream into batches. It finds only where documents and items
// end: the YAML and JSON libraries, which need a whole document in memory, parse them.
type splitter struct {
	in     *bufio.Reader
	source string
	emit   func(batch) error

	line    int // of the next byte, from 1
	current batch
	// head is how much of the text precedes the list's first item.
	head  int
	whole bool
}

func (s *splitter) run() error {
	for {
		first, err := s.skipToDocument()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.current = batch{text: s.current.text[:0], line: s.line}
		s.whole = false
		if first == '{' || first == '[' {
			err = s.readFlow()
		} else {
			err = s.readBlock()
		}
		if err == nil {
			err = s.emit(s.current)
		}
		if err != nil {
			return err
		}
	}
}

var byteOrderMark = []byte("\uFEFF")

// peekLine returns as much of the next line as the buffer holds, with its end.
func (s *splitter) peekLine() ([]byte, error) {
	for want := max(s.in.Buffered(), 1); ; want = s.in.Buffered() + 1 {
		ahead, err := s.in.Peek(want)
		if end := bytes.IndexByte(ahead, '\n'); end >= 0 {
			return ahead[:end+1], nil
		}
		if len(ahead) > 0 && (errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull)) {
			return ahead, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// skipToDocument passes what lies between documents, and returns the next one's first character.
func (s *splitter) skipToDocument() (byte, error) {
	for {
		line, err := s.peekLine()
		if err != nil {
			return 0, err
		}
		content := bytes.TrimLeft(line, " \t")
		switch {
		case bytes.HasPrefix(line, byteOrderMark): // Files joined with cat keep theirs.
			_, err = s.in.Discard(len(byteOrderMark))
		case isMarker(line):
			_, err = s.in.Discard(len("---"))
		case len(content) == 0:
			_, err = s.in.Discard(len(line))
		case isBlank(content) || bytes.HasPrefix(line, []byte("%YAML ")):
			s.current.text = s.current.text[:0]
			err = s.appendLine()
		default:
			return content[0], nil
		}
		if err != nil {
			return 0, err
		}
	}
}

func isMarker(line []byte) bool { return hasWord(line, "---") || hasWord(line, "...") }

func isBlank(content []byte) bool {
	return len(content) == 0 || content[0] == '\n' || content[0] == '#'
}

func hasWord(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || isSpace(rest[0]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' }

func (s *splitter) appendLine() error {
	for {
		part, err := s.in.ReadSlice('\n')
		s.current.text = append(s.current.text, part...)
		switch {
		case len(s.current.text) > maxObjectBytes:
			return s.tooLarge()
		case err == nil:
			s.line++
			return nil
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func (s *splitter) tooLarge() error {
	what := "one object"
	if s.whole {
		what = "a list that uses YAML anchors"
	}
	return badLine(s.source, s.line, "past the limit of %d MiB for %s", maxObjectBytes>>20, what)
}

// cut emits the items read so far, if they fill a batch. ending closes the list.
func (s *splitter) cut(ending string) error {
	text := s.current.text
	// The head is parsed again with each batch, so it must not outweigh the items.
	if s.whole || len(text)-s.head < max(batchBytes, s.head) {
		return nil
	}
	err := s.emit(batch{text: append(text, ending...), line: s.current.line, more: true})
	if errors.Is(err, errKeepWhole) {
		s.whole = true
		return nil
	}
	s.current.line += bytes.Count(text[s.head:], []byte("\n"))
	s.current.text = text[:s.head]
	return err
}

var blockItemsKey = regexp.MustCompile(`^["']?items["']?:\s*(\s#.*)?\s*$`)

// readBlock reads an indented YAML document.
func (s *splitter) readBlock() error {
	// A document that is a sequence is a list too.
	itemsMayStart := true
	itemIndent := -1
	for {
		line, err := s.peekLine()
		if errors.Is(err, io.EOF) || isMarker(bytes.TrimPrefix(line, byteOrderMark)) {
			return nil
		} else if err != nil {
			return err
		}
		if content := bytes.TrimLeft(line, " \t"); !isBlank(content) {
			indent := len(line) - len(content)
			isItem := hasWord(content, "-")
			switch {
			case isItem && itemsMayStart:
				itemIndent = indent
				s.head = len(s.current.text)
			case isItem && indent == itemIndent:
				if err := s.cut(""); err != nil {
					return err
				}
			case indent <= itemIndent:
				itemIndent = -1
			}
			itemsMayStart = indent == 0 && blockItemsKey.Match(line)
		}
		if err := s.appendLine(); err != nil {
			return err
		}
	}
}

var flowItemsKey = regexp.MustCompile(`[\s{,]["']?items["']?\s*:\s*\[$`)

// readFlow reads JSON, or YAML in braces, up to the closing bracket.
func (s *splitter) readFlow() error {
	var scan flowScanner
	firstLine := s.line
	itemDepth := -1
	ending := ""
	for {
		c, err := s.in.ReadByte()
		if errors.Is(err, io.EOF) {
			return badLine(s.source, firstLine, "the bracket that opens here is never closed; is the file cut short, or a quote missing?")
		} else if err != nil {
			return err
		}
		s.current.text = append(s.current.text, c)
		text := s.current.text
		if len(text) > maxObjectBytes {
			return s.tooLarge()
		}
		if c == '\n' {
			s.line++
		}
		if !scan.isStructure(c) {
			continue
		}
		switch {
		case scan.depth == 0:
			return nil
		case scan.depth > maxDepth:
			return badLine(s.source, s.line, "%s", tooDeep)
		case scan.depth < itemDepth:
			itemDepth = -1
		case c == ',' && scan.depth == itemDepth:
			s.current.text = text[:len(text)-1]
			if err := s.cut(ending); err != nil {
				return err
			}
			if len(s.current.text) > s.head {
				s.current.text = append(s.current.text, ',')
			}
		case c == '[' && scan.depth == 1:
			itemDepth = 1
			s.head = len(text)
			ending = "]"
		case c == '[' && scan.depth == 2 && flowItemsKey.Match(text[max(0, len(text)-64):]):
			itemDepth = 2
			s.head = len(text)
			ending = "]}"
		}
	}
}

// flowScanner tells brackets and commas from the same characters in strings and comments.
type flowScanner struct {
	depth int
	// closer ends the string or comment that the scanner is in; 0 outside them.
	closer  byte
	escaped bool
	// inWord is set within an unquoted YAML scalar, where a quote is a plain character.
	inWord   bool
	previous byte
}

func (f *flowScanner) isStructure(c byte) bool {
	previous := f.previous
	f.previous = c
	switch {
	case f.escaped:
		f.escaped = false
	case f.closer != 0:
		f.escaped = c == '\\' && f.closer == '"'
		if c == f.closer {
			f.closer = 0
		}
	case isSpace(c):
		f.inWord = f.inWord && previous != ':'
	case c == '#' && isSpace(previous):
		f.closer = '\n'
	case (c == '"' || c == '\'') && !f.inWord:
		f.closer = c
	case c == '{' || c == '[':
		f.depth++
		f.inWord = false
		return true
	case c == '}' || c == ']':
		f.depth--
		f.inWord = false
		return true
	case c == ',':
		f.inWord = false
		return true
	case c != ':':
		f.inWord = true
	}
	return false
}
