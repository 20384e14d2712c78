package declared

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxNameLength = 253
	// maxDigits lets thousandths and sums of range lengths fit in an int64.
	maxDigits = 15
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_/.-]+$`)
	// A member may also hold colons, as a PCI address does.
	memberPattern = regexp.MustCompile(`^[A-Za-z0-9_/.:-]+$`)
	// JSON writers use exponents. The lengths keep the arithmetic cheap.
	amountPattern = regexp.MustCompile(`^[+-]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2})?$`)
	rangePattern  = regexp.MustCompile(`^(\d+)(?:\s*-\s*(\d+))?$`)
)

func checkName(name string) error {
	return checkWord("name", name, namePattern, "_ / . -")
}

func checkMember(member string) error {
	return checkWord("member", member, memberPattern, "_ / . : -")
}

func checkWord(what, word string, pattern *regexp.Regexp, punctuation string) error {
	switch {
	case word == "":
		return fmt.Errorf("a %s is empty", what)
	case len(word) > maxNameLength:
		return fmt.Errorf("%s %s is longer than %d characters", what, quote(word), maxNameLength)
	case !pattern.MatchString(word):
		return fmt.Errorf("%s %s may hold only ASCII letters, digits and %s", what, quote(word), punctuation)
	}
	return nil
}

// quote shows a user's text in a message, shortened when it is long.
func quote(text string) string {
	const shown = 60
	if runes := []rune(text); len(runes) > shown {
		text = string(runes[:shown]) + "..."
	}
	return strconv.Quote(text)
}

// parseScalar returns an amount in its shortest form. A float would change large amounts.
func parseScalar(text string) (string, error) {
	var amount big.Rat
	if !amountPattern.MatchString(text) {
		return "", fmt.Errorf("%s is not an amount such as 4 or 2.5, without units or separators", quote(text))
	}
	amount.SetString(text)
	decimals, _ := amount.FloatPrec()
	switch {
	case amount.Sign() < 0:
		return "", fmt.Errorf("amount %s is negative", quote(text))
	case amount.Cmp(big.NewRat(1e15, 1)) >= 0:
		return "", fmt.Errorf("amount %s has more than %d digits; count in a larger unit", quote(text), maxDigits)
	case decimals > 3:
		return "", fmt.Errorf("amount %s has more than three decimals; round it or count in a smaller unit", quote(text))
	}
	return amount.FloatString(decimals), nil
}

// parseRange reads "100-200" or a single number.
func parseRange(text string) (*headroomv1.Range, error) {
	match := rangePattern.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("%s is not a range of whole numbers such as 100-200", quote(text))
	}
	if max(len(match[1]), len(match[2])) > maxDigits {
		return nil, fmt.Errorf("range %s has a number of more than %d digits", quote(text), maxDigits)
	}
	first, firstErr := strconv.ParseInt(match[1], 10, 64)
	last, lastErr := strconv.ParseInt(cmp.Or(match[2], match[1]), 10, 64)
	if last < first {
		return nil, fmt.Errorf("range %s ends before it starts", quote(text))
	}
	return &headroomv1.Range{First: first, Last: last}, errors.Join(firstErr, lastErr)
}

func byFirst(a, b *headroomv1.Range) int {
	return cmp.Compare(a.First, b.First)
}

// coalesce sorts ranges and joins those that touch or overlap.
func coalesce(ranges []*headroomv1.Range) []*headroomv1.Range {
	var joined []*headroomv1.Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), byFirst) {
		if n := len(joined); n > 0 && r.First <= joined[n-1].Last+1 {
			joined[n-1].Last = max(joined[n-1].Last, r.Last)
		} else {
			joined = append(joined, &headroomv1.Range{First: r.First, Last: r.Last})
		}
	}
	return joined
}
