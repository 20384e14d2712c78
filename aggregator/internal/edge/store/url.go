package store

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrBadURL means that the database URL is malformed, or names a user,
// password or database that the server refuses.
var ErrBadURL = errors.New("bad database URL")

const escapeAdvice = "in a URL, percent-encode a password's punctuation and spaces " +
	"(%40 for @, %2F for /, %3F for ?, %26 for &, %25 for %, %20 for a space); " +
	"in keyword=value form, put it in single quotes"

var startsWithKeyword = regexp.MustCompile(`^[\w.]+\s*=`)

// credentials finds a password given as a setting, or within a URL.
var credentials = regexp.MustCompile(`(?i)(password|pwd)\s*=|://[^/]*:.*@`)

// parseURL parses a database URL or keyword=value settings. Its errors quote neither the input nor pgx's errors,
// because any part of a malformed URL may be a piece of the password.
func parseURL(databaseURL string) (*pgxpool.Config, error) {
	// A Secret that was made from a file ends in a line break.
	databaseURL = strings.TrimSpace(databaseURL)
	afterScheme, isURL := cutScheme(databaseURL)
	if isURL && hasStrayAt(afterScheme) {
		return nil, badURL("it is unclear where the password ends and the host begins; " + escapeAdvice)
	}
	if !isURL && !startsWithKeyword.MatchString(databaseURL) {
		return nil, badURL("want postgres://USER:PASSWORD@HOST:PORT/DATABASE, or keyword=value settings")
	}

	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, badURL(findProblem(databaseURL))
	}
	if hasMisplacedPassword(&config.ConnConfig.Config) {
		return nil, badURL("the password runs into the setting before it; look there for an empty value, a wrong separator or a whole URL")
	}
	return config, nil
}

func cutScheme(databaseURL string) (afterScheme string, isURL bool) {
	scheme, afterScheme, _ := strings.Cut(databaseURL, "://")
	return afterScheme, scheme == "postgres" || scheme == "postgresql"
}

func badURL(problem string) error {
	return fmt.Errorf("%w: %s", ErrBadURL, problem)
}

// hasStrayAt reports an @ that shows a password cut short by an unescaped @, /
// or ?. Such a URL parses, with the rest of the password as host or database.
func hasStrayAt(afterScheme string) bool {
	address, query, _ := strings.Cut(afterScheme, "?")
	authority, path, hasPath := strings.Cut(address, "/")
	if strings.Count(authority, "@") > 1 || strings.Contains(path, "@") {
		return true
	}
	// Without a path or a user, the parser takes the query's first @ for the end of the password.
	pastCredentials := hasPath || strings.Contains(authority, "@")
	for setting := range strings.SplitSeq(query, "&") {
		key, _, _ := strings.Cut(setting, "=")
		mayHoldAt := pastCredentials && slices.Contains([]string{"user", "password", "sslpassword"}, key)
		if strings.Contains(setting, "@") && !mayHoldAt {
			return true
		}
	}
	return false
}

// hasMisplacedPassword reports whether the password has become part of a setting that connection errors quote,
// as happens with "user= password=x".
func hasMisplacedPassword(config *pgconn.Config) bool {
	quoted := []string{config.User, config.Database, config.Host}
	for _, fallback := range config.Fallbacks {
		quoted = append(quoted, fallback.Host)
	}
	for _, value := range config.RuntimeParams {
		quoted = append(quoted, value)
	}
	return slices.ContainsFunc(quoted, credentials.MatchString)
}
