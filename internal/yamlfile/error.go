package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// maxSearchedBytes bounds the text that findLine parses again and again.
const maxSearchedBytes = 256 << 10

// TemplateHint is the likely cause of an error near "{{".
const TemplateHint = "is this a template that has not been rendered?"

var parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// SyntaxError says where and why text is not YAML.
type SyntaxError struct {
	// Line counts from 1. It is 0 if the text is long and the parser gives no line.
	Line int
	// Problem may quote the text, so it must not be shown for a file of secrets.
	Problem string
}

func (e *SyntaxError) Error() string {
	if e.Line == 0 {
		return "not valid YAML: " + e.Problem
	}
	return fmt.Sprintf("line %d: not valid YAML: %s", e.Line, e.Problem)
}

func newSyntaxError(text []byte, parserErr error) *SyntaxError {
	parts := parserMessage.FindStringSubmatch(parserErr.Error())
	line, _ := strconv.Atoi(parts[1]) // A message without a line gives 0.
	if len(text) <= maxSearchedBytes {
		line = findLine(text, parserErr)
	}
	problem := fmt.Sprintf("%.200s", parts[2])
	if cause := likelyCause(text, line); cause != "" {
		problem += " (" + cause + ")"
	}
	return &SyntaxError{Line: line, Problem: problem}
}

// findLine returns the first line with which the text fails in the same way.
// The parser's own message often has no line, or the line of the enclosing list.
func findLine(text []byte, parserErr error) int {
	lines := slices.Collect(bytes.Lines(text))
	return 1 + sort.Search(len(lines)-1, func(last int) bool {
		err := parse(bytes.Join(lines[:last+1], nil), func(*yaml.Node) bool { return true })
		return err != nil && err.Error() == parserErr.Error()
	})
}

// likelyCause looks beside the failing line for the usual mistakes, which the
// parser describes poorly and which may not show in an editor.
func likelyCause(text []byte, failingLine int) string {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		content := bytes.TrimLeft(line, " ")
		switch {
		case number < failingLine-1:
			continue
		case number > failingLine+1:
			return ""
		case bytes.HasPrefix(content, []byte("\t")):
			return fmt.Sprintf("line %d is indented with a tab; YAML takes spaces, never tabs", number)
		case bytes.HasPrefix(content, []byte("```")):
			return fmt.Sprintf("line %d is a Markdown fence", number)
		case bytes.ContainsRune(content, '\u00a0'):
			return fmt.Sprintf("line %d has a no-break space", number)
		case bytes.Contains(content, []byte("{{")):
			return TemplateHint
		}
	}
	return ""
}
