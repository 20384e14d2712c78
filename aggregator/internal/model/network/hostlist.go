package network

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// MaxNodes is the most nodes that a tree may have.
const MaxNodes = 100_000

const maxNameBytes = 253

var (
	// hostPattern is one name, which may have several groups of ranges.
	hostPattern  = regexp.MustCompile(`^(?:[^\[\],\s]|\[[^\[\]]*\])+`)
	rangePattern = regexp.MustCompile(`^(\d{1,9})(?:-(\d{1,9}))?$`)
)

// Hostlist expands a Slurm hostlist, such as "n[01-03,9],login". It fails if there are more than most names.
func Hostlist(list string, most int) (names []string, _ error) {
	rest := strings.TrimSpace(list)
	for {
		pattern := hostPattern.FindString(rest)
		rest = rest[len(pattern):]
		endsCleanly := rest == "" || rest[0] == ','
		if pattern == "" || !endsCleanly {
			return nil, fmt.Errorf("%.80q is not a hostlist such as n[01-16,20]: a name is empty or has a space, or a bracket has no partner",
				list)
		}
		if err := expand("", pattern, most, &names); err != nil {
			return nil, fmt.Errorf("hostlist %.80q: %w", list, err)
		}
		if rest == "" {
			return names, nil
		}
		rest = strings.TrimSpace(rest[1:])
	}
}

// expand appends to names every name that consists of done followed by an expansion of pattern.
func expand(done, pattern string, most int, names *[]string) error {
	before, rest, more := strings.Cut(pattern, "[")
	done += before
	switch {
	case len(done) > maxNameBytes:
		return fmt.Errorf("a name is longer than %d bytes", maxNameBytes)
	case !more && len(*names) >= most:
		return fmt.Errorf("past the limit of %d nodes", MaxNodes)
	case !more:
		*names = append(*names, done)
		return nil
	}
	ranges, rest, _ := strings.Cut(rest, "]")
	for text := range strings.SplitSeq(ranges, ",") {
		ends := rangePattern.FindStringSubmatch(strings.TrimSpace(text))
		if ends == nil {
			return fmt.Errorf("%.40q is not a number or a range", text)
		}
		first, _ := strconv.Atoi(ends[1]) // rangePattern matches only valid numbers.
		last, err := strconv.Atoi(ends[2])
		if err != nil {
			last = first // The text is a single number.
		}
		if last < first {
			return errors.New("the range " + text + " runs backwards")
		}
		for n := first; n <= last; n++ {
			if err := expand(fmt.Sprintf("%s%0*d", done, len(ends[1]), n), rest, most, names); err != nil {
				return err
			}
		}
	}
	return nil
}
