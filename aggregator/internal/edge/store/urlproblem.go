package store

import (
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

const badPort = "the port is not a number from 1 to 65535"

// settingGroups are the settings that have advice of their own. Settings that only work together form one group.
var settingGroups = []struct{ names, problem string }{
	{"port", badPort + ", or the numbers of hosts and ports differ"},
	{"sslrootcert", "sslrootcert does not name a readable PEM certificate"},
	{"sslcert|sslkey|sslpassword", "sslcert, sslkey and sslpassword do not give a client certificate"},
	{"sslmode", "sslmode is not disable, allow, prefer, require, verify-ca or verify-full"},
	{"service|servicefile", "the service or its file cannot be read"},
}

// otherSettings are the remaining settings whose values pgx checks.
var otherSettings = []string{
	"connect_timeout", "target_session_attrs", "channel_binding", "require_auth", "sslcertmode",
	"min_protocol_version", "max_protocol_version",
	"statement_cache_capacity", "description_cache_capacity", "default_query_exec_mode",
	"pool_min_conns", "pool_max_conns", "pool_min_idle_conns", "pool_health_check_period", "pool_ping_timeout",
	"pool_max_conn_lifetime", "pool_max_conn_lifetime_jitter", "pool_max_conn_idle_time",
}

var bracketedHost = regexp.MustCompile(`^\[[^\]]+\](:|$)`)

// findProblem says why pgx refused a database URL, in fixed words that repeat nothing of the URL.
// pgx's ParseConfigError has no field for the cause, and its text can quote the password, so the URL itself is examined.
func findProblem(databaseURL string) string {
	for _, group := range settingGroups {
		if parsesWithout(databaseURL, group.names) {
			return group.problem
		}
	}
	for _, name := range otherSettings {
		if parsesWithout(databaseURL, name) {
			return "the value of " + name + " is not valid"
		}
	}
	if afterScheme, isURL := cutScheme(databaseURL); isURL {
		return findSyntaxProblem(afterScheme)
	}
	if parses(databaseURL + "'") {
		return "a single quote is not closed"
	}
	return "a setting is not keyword=value, or several values are not valid; " + escapeAdvice
}

func parses(databaseURL string) bool {
	_, err := pgxpool.ParseConfig(databaseURL)
	return err == nil
}

// parsesWithout reports whether pgx accepts the URL once the settings with these names are ignored.
// The settings are renamed, because pgx does not check a setting that it does not know.
func parsesWithout(databaseURL, names string) bool {
	setting := regexp.MustCompile(`\b(` + names + `)\s*=`)
	return parses(setting.ReplaceAllString(databaseURL, "ignored="))
}

// findSyntaxProblem examines what follows "postgres://".
func findSyntaxProblem(afterScheme string) string {
	if _, err := url.PathUnescape(afterScheme); err != nil {
		return "a % is not followed by the two hex digits of a character; " + escapeAdvice
	}
	if strings.Contains(afterScheme, " ") {
		return "it contains a space; " + escapeAdvice
	}
	address, query, _ := strings.Cut(afterScheme, "?")
	authority, _, _ := strings.Cut(address, "/")
	hosts := authority[strings.LastIndex(authority, "@")+1:]
	for host := range strings.SplitSeq(hosts, ",") {
		if strings.HasPrefix(host, "[") && !bracketedHost.MatchString(host) {
			return "an IPv6 host must look like [::1]:5432"
		}
		if hasBadPort(host) {
			return badPort
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		if parameter != "" && strings.Count(parameter, "=") != 1 {
			return "a query parameter is not key=value; " + escapeAdvice
		}
	}
	return "it cannot be parsed; " + escapeAdvice
}

func hasBadPort(host string) bool {
	_, port, err := net.SplitHostPort(host)
	if err != nil || port == "" {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err != nil || number == 0
}
