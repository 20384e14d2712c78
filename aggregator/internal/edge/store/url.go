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

// parseURL never quotes its input, nor pgx's errors, which do: in a malformed
// URL any part may be a piece of the password.
func parseURL(databaseURL string) (*pgxpool.Config, error) {
	databaseURL = strings.TrimSpace(databaseURL) // A secret made from a file ends in a line break.
	scheme, rest, _ := strings.Cut(databaseURL, "://")
	switch {
	case scheme == "postgres" || scheme == "postgresql":
		if hasStrayAt(rest) {
			return nil, badURL("it is unclear where the password ends and the host begins; " + escapeAdvice)
		}
	case !startsWithKeyword.MatchString(databaseURL):
		return nil, badURL("want postgres://USER:PASSWORD@HOST:PORT/DATABASE, or keyword=value settings")
	}

	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, badURL(parseProblem(err))
	}
	if swallowsPassword(&config.ConnConfig.Config) {
		return nil, badURL("the password runs into the setting before it; look there for an empty value, a wrong separator or a whole URL")
	}
	return config, nil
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
	// Without either, the parser takes the query's first @ for the end of the password.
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

// swallowsPassword catches "user= password=x" and its like, where a value that
// connection errors quote has absorbed the password.
func swallowsPassword(config *pgconn.Config) bool {
	quoted := []string{config.User, config.Database, config.Host}
	for _, fallback := range config.Fallbacks {
		quoted = append(quoted, fallback.Host)
	}
	for _, value := range config.RuntimeParams {
		quoted = append(quoted, value)
	}
	return slices.ContainsFunc(quoted, credentials.MatchString)
}

// parseProblems words pgx's complaints without the input. The first match wins.
var parseProblems = []struct{ complaint, problem string }{
	{"percent-encoded", "a % is not followed by the two hex digits of a character; " + escapeAdvice},
	{"unexpected spaces", "it contains a space; " + escapeAdvice},
	{"key/value separator", "a query parameter is not key=value; " + escapeAdvice},
	{"IPv6", "an IPv6 host must look like [::1]:5432"},
	{"unterminated quoted", "a single quote is not closed"},
	{"keyword/value", "a setting is not keyword=value; " + escapeAdvice},
	{"invalid port", "the port is not a number from 1 to 65535"},
	{"port numbers", "the numbers of hosts and ports differ"},
	{"sslmode", "sslmode is not disable, allow, prefer, require, verify-ca or verify-full"},
	{"CA ", "sslrootcert does not name a readable PEM certificate"},
	{"configure TLS", "sslcert, sslkey and sslpassword do not give a client certificate"},
	{"read service", "the service or its file cannot be read"},
}

var settingNames = regexp.MustCompile(`\b(connect_timeout|target_session_attrs|channel_binding|require_auth|sslcertmode|` +
	`(min|max)_protocol_version|(statement|description)_cache_capacity|default_query_exec_mode|` +
	`pool_((min|max|min_idle)_conns|max_conn_(lifetime|lifetime_jitter|idle_time)|health_check_period))\b`)

func parseProblem(err error) string {
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "" // Only the complaint should match.
	}
	for _, known := range parseProblems {
		if strings.Contains(err.Error(), known.complaint) {
			return known.problem
		}
	}
	if name := settingNames.FindString(err.Error()); name != "" {
		return "the value of " + name + " is not valid"
	}
	return "it cannot be parsed; " + escapeAdvice
}
