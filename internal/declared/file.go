package declared

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/headroom/headroom/internal/textfile"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxFileBytes = 1 << 20

// yamlPattern matches a line that neither Mesos's nor Swarmkit's syntax has.
var yamlPattern = regexp.MustCompile(`(?m)^[ \t]*(---|-\s|[\[{]|["']?resources["']?[ \t]*:(\s|$))`)

// ParseFile reads a file in YAML or in one of the syntaxes of Parse, telling them apart by content.
// Errors begin with name.
func ParseFile(name string, data []byte) ([]*headroomv1.DeclaredResource, error) {
	resources, err := parseFile(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return resources, nil
}

func parseFile(data []byte) ([]*headroomv1.DeclaredResource, error) {
	if len(data) > maxFileBytes {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	decoded, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	// With a final line break, errors give the line even in a file of one line.
	text := string(decoded) + "\n"
	if invalid := strings.IndexRune(text, utf8.RuneError); invalid >= 0 {
		return nil, fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", 1+strings.Count(text[:invalid], "\n"))
	}
	if yamlPattern.MatchString(text) {
		return parseYAML(text)
	}
	return parseLines(text)
}
