// Package render turns the API's messages into text for a terminal. It does no I/O.
package render

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Style is how tables and pictures look. Colour only repeats what the text says.
type Style struct{ Colour bool }

// colour is a parameter of the terminal's SGR sequence.
type colour string

const (
	plain   colour = ""
	bold    colour = "1"
	faint   colour = "2"
	red     colour = "31"
	green   colour = "32"
	yellow  colour = "33"
	blue    colour = "34"
	magenta colour = "35"
	cyan    colour = "36"
)

// Safe spells out the characters that a terminal would act on and not show.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isHidden) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if isHidden(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// SafeLines is Safe for a message of several lines.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}

func isHidden(r rune) bool { return !unicode.IsGraphic(r) }

// span is text in one colour.
type span struct {
	text   string
	colour colour
}

func text(s string) span { return span{text: s} }

func textf(format string, args ...any) span { return text(fmt.Sprintf(format, args...)) }

// page collects output. Every span passes through Safe on its way in.
type page struct {
	style Style
	out   strings.Builder
}

func (p *page) line(spans ...span) {
	for _, s := range spans {
		hasColouredText := s.colour != plain && s.text != ""
		if p.style.Colour && hasColouredText {
			fmt.Fprintf(&p.out, "\x1b[%sm%s\x1b[0m", s.colour, Safe(s.text))
		} else {
			p.out.WriteString(Safe(s.text))
		}
	}
	p.out.WriteByte('\n')
}

func (p *page) heading(title string, rest ...span) {
	if p.out.Len() > 0 {
		p.line()
	}
	p.line(append([]span{{title, bold}}, rest...)...)
}

// list writes a heading and its items. It writes nothing when there are no items.
func (p *page) list(title string, items []string) {
	if len(items) > 0 {
		p.heading(title)
	}
	for _, item := range items {
		p.line(text("  " + item))
	}
}

// Warnings returns a section to append to other output. The section is empty if there are no warnings.
func (s Style) Warnings(warnings []string) string {
	p := &page{style: s}
	p.list("Warnings", warnings)
	return wrap("\n", p.out.String(), "")
}

// titled writes a heading and a table. It writes nothing when there are no rows.
func (p *page) titled(title string, header []string, rows [][]span) {
	if len(rows) > 0 {
		p.heading(title)
	}
	p.table("  ", header, rows)
}

// table aligns rows under a header, which may be empty. It leaves out columns
// that no row fills, and shows other empty cells as "-".
func (p *page) table(indent string, header []string, rows [][]span) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell.text))
		}
	}
	if len(header) > 0 {
		titles := make([]span, len(header))
		for i, title := range header {
			titles[i] = span{title, faint}
			if widths[i] > 0 {
				widths[i] = max(widths[i], len(title))
			}
		}
		rows = append([][]span{titles}, rows...)
	}
	for _, row := range rows {
		var spans []span
		gap := indent
		for i, cell := range row {
			if widths[i] > 0 {
				cell.text = cmp.Or(cell.text, "-")
				spans = append(spans, text(gap), cell)
				gap = strings.Repeat(" ", widths[i]-width(cell.text)+2)
			}
		}
		p.line(spans...)
	}
}

func width(text string) int { return utf8.RuneCountInString(Safe(text)) }
