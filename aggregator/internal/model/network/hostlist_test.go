package network

import (
	"strings"
	"testing"
)

func TestHostlist(t *testing.T) {
	for list, want := range map[string]string{
		"login":            "login",
		"n[08-10,2], b":    "n08 n09 n10 n2 b",
		"n[9-10]":          "n9 n10",
		"r[1-2]n[1,3].lan": "r1n1.lan r1n3.lan r2n1.lan r2n3.lan",
	} {
		if got, err := Hostlist(list, len(strings.Fields(want))); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v, want %s", list, got, err, want)
		}
	}
}

func TestBadHostlists(t *testing.T) {
	for list, want := range map[string]string{
		"":                             "not a hostlist",
		"a,,b":                         "not a hostlist",
		"a,":                           "not a hostlist",
		"a b":                          "not a hostlist",
		"n[1-3":                        "not a hostlist",
		"n1]":                          "not a hostlist",
		"n[[1]]":                       "not a hostlist",
		"n[]":                          `"" is not a number or a range`,
		"n[a-c]":                       `"a-c" is not a number or a range`,
		"n[3-1]":                       "3-1 runs backwards",
		"n[0-999999999][0-999999999]":  "past the limit",
		"n[1-11]":                      "past the limit",
		strings.Repeat("n[1]", 10_000): "longer than 253 bytes",
	} {
		if _, err := Hostlist(list, 10); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", list, err, want)
		}
	}
}
