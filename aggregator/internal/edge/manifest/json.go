package manifest

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// noToken is what the decoder sees ahead at the end of the text, and after an error.
const noToken jsontext.Kind = 0

var (
	startsWithBracket = regexp.MustCompile(`^\s*[\[{]`)
	// startsAsJSON matches an object with a quoted key, which is rare in YAML that people write.
	startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	// documentMarker matches the line that separates YAML documents.
	documentMarker = regexp.MustCompile(`(?m)^---(\s|$)`)
)

// detectJSON reports whether a file that begins with start is to be read as JSON, and not as YAML.
// YAML may begin with a bracket too, so start must be valid JSON as far as it goes.
func detectJSON(start []byte, source string) (bool, error) {
	if !startsWithBracket.Match(start) {
		return false, nil
	}
	r := newJSONReader(bytes.NewReader(start), source)
	var err error
	for err == nil {
		err = r.decoder.SkipValue()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true, nil
	}
	meantAsJSON := startsAsJSON.Match(start) && bytes.IndexByte(start, 0) < 0 && !documentMarker.Match(start)
	// YAML allows comments and trailing commas, which kubectl therefore accepts in a short JSON file.
	if meantAsJSON && (len(start) > MaxRequestBytes || !isYAML(start)) {
		return false, r.explain(err)
	}
	return false, nil
}

// jsonReader reads a stream of JSON documents, holding one value in memory at a time.
type jsonReader struct {
	source  string
	input   *jsonInput
	decoder *jsontext.Decoder
}

func newJSONReader(text io.Reader, source string) *jsonReader {
	input := &jsonInput{r: text}
	return &jsonReader{
		source:  source,
		input:   input,
		decoder: jsontext.NewDecoder(input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
	}
}

// eachDocument calls read at the start of each document. read must consume the document.
func (r *jsonReader) eachDocument(read func() error) error {
	for r.decoder.PeekKind() != noToken {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return r.explain(err)
}

// hasNext reports whether the open object or array has another member. After an error it reports false,
// and the next read returns the error.
func (r *jsonReader) hasNext() bool {
	kind := r.decoder.PeekKind()
	return kind != '}' && kind != ']' && kind != noToken
}

// skipBracket consumes the bracket that opens or closes an object or array.
func (r *jsonReader) skipBracket() error {
	_, err := r.decoder.ReadToken()
	return r.explain(err)
}

// readValue returns the next whole value, or the next key, without its white space.
func (r *jsonReader) readValue() ([]byte, error) {
	r.input.valueStart = r.decoder.InputOffset()
	value, err := r.decoder.ReadValue()
	if err != nil {
		return nil, r.explain(err)
	}
	r.input.valueStart = r.decoder.InputOffset()
	// Most of what kubectl prints is indentation, which each later pass would scan again.
	value = value.Clone()
	if err := value.Compact(); err != nil {
		return nil, r.explain(err)
	}
	return value, r.checkLimits(value)
}

// checkLimits checks the value that has just been read.
func (r *jsonReader) checkLimits(value []byte) error {
	if countJSONValues(value) > maxValues {
		return r.errorHere("past the limit of a million values in one object")
	}
	if isNestedDeeper(value, maxDepth-r.decoder.StackDepth()) {
		return r.errorHere(tooDeep)
	}
	return nil
}

// countJSONValues estimates from the text, since a value of two bytes takes hundreds once it is decoded.
func countJSONValues(text []byte) int {
	return bytes.Count(text, []byte(",")) + bytes.Count(text, []byte("["))
}

func isNestedDeeper(value []byte, levels int) bool {
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= levels {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for decoder.StackDepth() <= levels {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// explain gives an error of the decoder its line. An error in reading the file stays as it is.
func (r *jsonReader) explain(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errValueTooLarge):
		return r.errorHere(errValueTooLarge.Error())
	case r.input.err != nil:
		return r.input.err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return badLine(r.source, r.input.lineEnds+1, "a bracket is never closed; is the file cut short, or a quote missing?")
	case !isSyntax:
		return err
	case strings.Contains(syntax.Err.Error(), "exceeded max depth"):
		return badLine(r.source, r.lineAt(syntax.ByteOffset), tooDeep)
	}
	return badLine(r.source, r.lineAt(syntax.ByteOffset), "not valid JSON: %v", syntax.Err)
}

// errorHere returns an error on the line that the decoder has reached.
func (r *jsonReader) errorHere(problem string) error {
	return badLine(r.source, r.lineAt(r.decoder.InputOffset()), "%s", problem)
}

// lineAt returns the line of an offset that the decoder has not yet passed.
func (r *jsonReader) lineAt(offset int64) int {
	unread := r.decoder.UnreadBuffer()
	skipped := min(max(offset-r.decoder.InputOffset(), 0), int64(len(unread)))
	return 1 + r.input.lineEnds - bytes.Count(unread[skipped:], []byte("\n"))
}

var errValueTooLarge = errors.New("past the limit of 32 MiB for one object")

// jsonInput feeds the decoder. It counts lines for errors, and stops the decoder from buffering an endless value.
type jsonInput struct {
	r        io.Reader
	offset   int64
	lineEnds int
	// valueStart is the offset at which the value that is being read starts.
	valueStart int64
	// err is the error of r, other than io.EOF.
	err error
}

func (in *jsonInput) Read(p []byte) (int, error) {
	allowed := in.valueStart + maxObjectBytes - in.offset
	if allowed <= 0 {
		return 0, errValueTooLarge
	}
	n, err := in.r.Read(p[:min(int64(len(p)), allowed)])
	in.offset += int64(n)
	in.lineEnds += bytes.Count(p[:n], []byte("\n"))
	if err != io.EOF {
		in.err = err
	}
	return n, err
}
