package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/seeded"
)

func FuzzURL(f *testing.F) {
	examples := []string{
		"postgres://user:SECRET@host:5432/db?sslmode=disable&pool_max_conns=4", "postgresql://[::1]:1,b:2/db?user=u&password=SECRET",
		"host=host port=5432 user=u password='SECRET' dbname=db sslmode=disable",
	}
	seeded.Fuzz(f, 400, examples, func(t *testing.T, text string) {
		config, err := parseURL(text)
		switch {
		case err == nil && credentials.MatchString(config.ConnConfig.User+"\n"+config.ConnConfig.Database):
			t.Fatalf("a failure to connect would quote the password of %q", text)
		case err != nil && (!errors.Is(err, ErrBadURL) || strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "\n")):
			t.Fatal(err)
		}
	})
}
