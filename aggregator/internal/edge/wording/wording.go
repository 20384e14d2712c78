// Package wording has the English sentence for each reason that an answer can give.
package wording

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// wordStart matches the place at which a word of a Go name begins, other than the first word.
var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// fromName turns the name of a reason's type into words, such as "node is in maintenance" for NodeIsInMaintenance.
// It serves the reasons that have no fields, so that a simple rule needs no sentence here.
func fromName(value any) string {
	name := reflect.TypeOf(value).Name()
	return strings.ToLower(wordStart.ReplaceAllString(name, "$1 $2"))
}

// counted returns a number with its noun, such as "1 pod" or "2 pods".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func phraseOf(a reason.Amount) string { return Amount(a.Resource, a.Amount) }

func onNUMANodes(count int) string {
	if count == 1 {
		return "on one NUMA node"
	}
	return fmt.Sprintf("on %d NUMA nodes", count)
}
