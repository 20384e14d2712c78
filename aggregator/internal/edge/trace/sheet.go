package trace

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/headroom/headroom/internal/textfile"
)

const (
	maxFileBytes = 256 << 20
	// titleRows is the number of rows that are searched for the header.
	titleRows = 50
)

// sheet reads the rows below a header, and keeps the first error that it finds.
type sheet struct {
	source  string
	records *csv.Reader
	header  []string
	// places gives the index of each known column.
	places map[string]int
	cells  []string
	line   int
	err    error
}

// openSheet finds the header and the separator by the columns that a file must have.
func openSheet(r io.Reader, source string, required, optional []string) (*sheet, error) {
	file, err := readText(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	missing := required
	nearest := 0
	for _, separator := range ",;\t|" {
		s := &sheet{source: source, records: csv.NewReader(bytes.NewReader(file))}
		s.records.Comma = separator
		s.records.FieldsPerRecord = -1
		s.records.TrimLeadingSpace = separator != '\t'
		for range titleRows {
			s.header, err = s.records.Read()
			if err != nil {
				continue // A title may hold a stray quote.
			}
			s.line, _ = s.records.FieldPos(0)
			s.locate(slices.Concat(required, optional))
			lacks := slices.DeleteFunc(slices.Clone(required), s.has)
			if len(lacks) == 0 {
				return s, s.err
			}
			s.err = nil
			if len(lacks) < len(missing) {
				missing = lacks
				nearest = s.line
			}
		}
	}
	if nearest == 0 {
		return nil, fmt.Errorf("%s: found no header with the columns %s", source, strings.Join(required, ", "))
	}
	return nil, fmt.Errorf("%s: row %d: the header lacks %s", source, nearest, strings.Join(missing, ", "))
}

func readText(r io.Reader) ([]byte, error) {
	file, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(file) > maxFileBytes {
		return nil, errors.New("larger than the limit of 256 MiB for a trace")
	}
	return textfile.Decode(file)
}

// normalizeTitle makes "CPU Milli" equal to "cpu_milli".
func normalizeTitle(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}

func (s *sheet) locate(columns []string) {
	s.places = map[string]int{}
	for place, title := range s.header {
		i := slices.IndexFunc(columns, func(column string) bool { return normalizeTitle(column) == normalizeTitle(title) })
		if i < 0 {
			continue
		}
		if s.has(columns[i]) {
			s.fail(columns[i], "the header has it twice")
		}
		s.places[columns[i]] = place
	}
}

func (s *sheet) has(column string) bool {
	_, found := s.places[column]
	return found
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// next moves to the next row that is neither blank nor the header again. It reports false at the end and after an error.
func (s *sheet) next() bool {
	for s.err == nil {
		cells, err := s.records.Read()
		if bad, malformed := errors.AsType[*csv.ParseError](err); malformed {
			s.err = fmt.Errorf("%s: row %d: %w", s.source, bad.StartLine, bad.Err)
		}
		if err != nil {
			return false
		}
		s.cells = cells
		s.line, _ = s.records.FieldPos(0)
		extraCells := cells[min(len(cells), len(s.header)):]
		if !isBlank(extraCells) {
			s.err = fmt.Errorf("%s: row %d: has %d cells, and the header %d", s.source, s.line, len(cells), len(s.header))
			return false
		}
		if !isBlank(cells) && !slices.Equal(cells, s.header) {
			return true
		}
	}
	return false
}

func (s *sheet) fail(column, format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: row %d, column %s: %s", s.source, s.line, column, fmt.Sprintf(format, args...))
	}
}

// text returns a cell of the current row. It returns "" for a column that the file or the row lacks.
func (s *sheet) text(column string) string {
	place, found := s.places[column]
	if !found || place >= len(s.cells) {
		return ""
	}
	text := strings.TrimSpace(s.cells[place])
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		s.fail(column, "%.60q is neither UTF-8 nor UTF-16; save the file as CSV UTF-8", text)
	}
	return text
}

// wholeNumber does not match "12.000" and "12,000", which mean 12 in one country and 12000 in the next.
var wholeNumber = regexp.MustCompile(`^\+?(\d+)([.,](0{1,2}|0{4,}))?$`)

func (s *sheet) number(column string, most int64) int64 {
	text := s.text(column)
	match := wholeNumber.FindStringSubmatch(text)
	if match == nil {
		s.fail(column, "%.60q is not a whole number; write plain digits, such as 12000", text)
		return 0
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || n > most {
		s.fail(column, "%.60s is past the limit of %d", text, most)
		return 0
	}
	return n
}
