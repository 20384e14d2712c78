package ui

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/internal/figure"
)

// link adds query parameters to a path. pairs has names and values in turn.
// A later value replaces an earlier one of the same name, and a parameter with an empty value is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		name := pairs[i]
		value := pairs[i+1]
		if value == "" {
			query.Del(name)
		} else {
			query.Set(name, value)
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

// word returns an enum's value in words, without the first prefix words. With a prefix of 1, VERDICT_MAY_FAIL gives "may fail".
func word(value fmt.Stringer, prefix int) string {
	words := strings.Split(strings.ToLower(value.String()), "_")
	return strings.Join(words[min(prefix, len(words)-1):], " ")
}

// quantity parses a Kubernetes quantity that came from the API.
func quantity(text string) float64 {
	parsed, _ := resource.ParseQuantity(text) // An empty text gives 0.
	return parsed.AsApproximateFloat64()
}

func count[N int | int32 | float64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return figure.Number(float64(n)) + " " + noun + "s"
}
