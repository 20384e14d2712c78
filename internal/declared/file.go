package declared

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const maxFileBytes = 1 << 20

// yamlPattern matches a line that neither Mesos's nor Swarmkit's syntax has.
var yamlPattern = regexp.MustCompile(`(?m)^[ \t]*(---|-\s|[\[{]|["']?resources["']?[ \t]*:(\s|$))`)

// ParseFile reads what Parse does, or YAML, telling them apart by content. The
// name is for errors.
func ParseFile(name string, data []byte) ([]*headroomv1.DeclaredResource, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	parse := parseLines
	if yamlPattern.MatchString(text) {
		parse = parseYAML
	}
	// The final line break makes even a file of one line name it in errors.
	resources, err := parse(text + "\n")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return resources, nil
}

// decodeText returns UTF-8 with plain line breaks, whichever editor saved it.
func decodeText(data []byte) (string, error) {
	if len(data) > maxFileBytes {
		return "", errors.New("the file is larger than 1 MiB")
	}
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil {
			return "", fmt.Errorf("decode UTF-16: %w", err)
		}
		data = decoded
	}
	// Joined files have a byte-order mark in the middle, and DOS ends one with Ctrl-Z.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(strings.TrimSuffix(string(data), "\x1a"))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 or UTF-16 text; save the file as UTF-8", i+1)
		}
	}
	return text, nil
}

// utf16Order goes by the byte-order mark, else by the zero in a first ASCII character.
func utf16Order(data []byte) (order unicode.Endianness, ok bool) {
	switch {
	case len(data) < 2:
		return order, false
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0:
		return unicode.BigEndian, true
	}
	return order, false
}
