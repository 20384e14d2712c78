package ui

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/internal/figure"
	"github.com/headroom/headroom/internal/when"
)

// link takes names and values in turn. A later one replaces an earlier, and an empty one is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for ; len(pairs) > 1; pairs = pairs[2:] {
		query.Set(pairs[0], pairs[1])
		if pairs[1] == "" {
			query.Del(pairs[0])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func nodeLink(name, at string) string { return link("/nodes/"+url.PathEscape(name), "at", at) }

func stamp(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.DateTime)
}

// word is "may fail" for VERDICT_MAY_FAIL, given that its prefix has one word.
func word(value fmt.Stringer, prefix int) string {
	words := strings.Split(strings.ToLower(value.String()), "_")
	return strings.Join(words[min(prefix, len(words)-1):], " ")
}

// quantity takes what the API wrote, and gives 0 for nothing.
func quantity(text string) float64 {
	parsed, _ := resource.ParseQuantity(text) // What is empty is 0.
	return parsed.AsApproximateFloat64()
}

func count[N int | int32 | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return figure.Number(float64(n)) + " " + noun + "s"
}

// Picked returns a time of the query as a picker takes it, or nothing.
func (v *visit) Picked(name string) string {
	t, err := when.Time(v.Get(name), time.Now().UTC())
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(t.UTC().Format("2006-01-02T15:04:05"), ":00")
}

// Ago returns a time so many hours back, which a link keeps.
func (*visit) Ago(hours int) string {
	return time.Now().UTC().Add(-time.Duration(hours) * time.Hour).Format("2006-01-02T15:04")
}
