package store

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headroom/headroom/aggregator/internal/edge/postgres/pgtest"
	"github.com/headroom/headroom/internal/seeded"
)

func wantOneDiscreetLine(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %q, want one line with %q and no password", err, want)
	}
}

func TestBadURLs(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        "want postgres://",
		"mysql://u:SECRET@h/d":                    "want postgres://",
		"u:SECRET@h/d":                            "want postgres://",
		"postgres://u:SECRET@SECRET@h/d":          "%40 for @",
		"postgres://u:1/SECRET@h/d":               "%2F for /",
		"postgres://u:SECRET%zz@h/d":              "two hex digits",
		"postgres://u:SECRET@h:port/d":            "the port is not a number",
		"postgres://u:SECRET/d":                   "the port is not a number",
		"postgres://u:SECRET@[::1/d":              "IPv6",
		"postgres://u:SECRET@h/d?sslmode=on":      "sslmode is not",
		"postgres://u:SECRET@h/d?sslmode":         "not key=value",
		"postgres://u:SECRET@h/?pool_max_conns=0": "pool_max_conns is not valid",
		"postgres://u:SECRET@h/?sslmode=verify-ca&sslrootcert=/missing": "sslrootcert",
		"postgres://u:SECRET SECRET@h/d":                                "contains a space",
		"host=h port=0 password=SECRET":                                 "the port is not a number",
		"host=h password=SECRET connect_timeout=soon":                   "connect_timeout is not valid",
		"host=h password=SECRET sslcert=/missing sslkey=/missing":       "client certificate",
		"host=h password=SECRET service=none servicefile=/missing":      "the service or its file",
		"host=h password='SECRET":                                       "quote is not closed",
		"host=h password=SECRET SECRET":                                 "not keyword=value",
		"host=h user= password=SECRET":                                  "runs into the setting before it",
		"host=h;password=SECRET":                                        "runs into the setting before it",
		"Host=h;Username=u;Pwd=SECRET":                                  "password",
		"host=h;pwd=SECRET":                                             "password",
		"host=postgres://u:SECRET@h/d":                                  "password",
		"dbname=postgres://u:SECRET@h/d":                                "password",
		"DATABASE_URL=postgres://u:SECRET@h/d":                          "password",
		"postgres://postgres://u:SECRET@h/d":                            "password",
	} {
		_, err := parseURL(text)
		if !errors.Is(err, ErrBadURL) {
			t.Errorf("%s: got %v, want a bad URL", text, err)
			continue
		}
		wantOneDiscreetLine(t, err, want)
	}
}

func TestGoodURLs(t *testing.T) {
	for _, text := range []string{
		"postgres://u:p%40%2F@h/d", "postgresql://u:p%40%2F@h:5432,[::1]:5433/d?sslmode=require",
		"postgres://h/d?user=u&password=p@/", "host=h user=u password='p@/' dbname=d", "postgres://u:p%40%2F@h/d\n", " postgres://u:p%40%2F@h/d",
	} {
		config, err := parseURL(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if c := config.ConnConfig; c.Host != "h" || c.User != "u" || c.Password != "p@/" || c.Database != "d" {
			t.Errorf("%q: got %+v", text, c.Config)
		}
	}
}

// However a password is punctuated, no piece of it lands in an error, or in a setting that errors quote.
func TestUnescapedPasswordsStayPrivate(t *testing.T) {
	pieces := []string{"SECRET", "SECRET", "@", "/", "?", "#", "&", "=", ":", "%", " ", "'", `\`, ",", "[", "]", ";", "1", "\n"}
	forms := []string{"postgres://u:%s@h:1/d", "postgres://u:%s@h", "postgres://u:%s@h/d?sslmode=disable", "postgres://h/d?password=%s", "host=h password=%s user=u"}
	seeded.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6), 30, 30).Draw(t, "passwords") {
			for _, form := range forms {
				text := fmt.Sprintf(form, strings.Join(parts, ""))
				config, err := parseURL(text)
				shown := fmt.Sprint(err)
				if err == nil {
					c := config.ConnConfig
					shown = fmt.Sprint(c.Host, c.User, c.Database)
					for _, fallback := range c.Fallbacks {
						shown += fallback.Host
					}
				}
				if strings.Contains(shown, "SECRET") {
					t.Fatalf("%q shows %q", text, shown)
				}
			}
		}
	})
}

func TestRefusalsByTheServer(t *testing.T) {
	good := pgtest.URL(t)
	changed := func(change func(*url.URL)) string {
		u, err := url.Parse(good)
		if err != nil {
			t.Fatal(err)
		}
		u.RawQuery = "" // The default tries with TLS and without, and so fails twice.
		change(u)
		return u.String()
	}
	for text, want := range map[string]string{
		changed(func(u *url.URL) { u.User = url.UserPassword("headroom", "SECRET") }): "password authentication failed",
		changed(func(u *url.URL) { u.Path = "nowhere" }):                              `database "nowhere" does not exist`,
		good + "&SECRET=1":   "a setting that Postgres does not know",
		good + "&SECRET.-=1": "a setting that Postgres does not know",
	} {
		_, err := Open(t.Context(), text, quiet)
		wantOneDiscreetLine(t, err, want)
		if !errors.Is(err, ErrBadURL) {
			t.Errorf("%v is not marked as a bad URL", err)
		}
	}
}

func TestUnreachableServerIsNoBadURL(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	text := "postgres://u:SECRET@" + silent.Addr().String() + "/d?connect_timeout=1"
	_, hung := Open(t.Context(), text, quiet)
	silent.Close()
	_, refused := Open(t.Context(), text, quiet)
	for want, err := range map[string]error{"timeout": hung, "connection refused": refused} {
		wantOneDiscreetLine(t, err, want)
		if errors.Is(err, ErrBadURL) || strings.Count(err.Error(), "refused") > 1 {
			t.Errorf("got %v", err)
		}
	}
}
