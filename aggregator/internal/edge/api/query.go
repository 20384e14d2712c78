package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
)

// queryParameters holds each route's, by "METHOD PATH". The gateway passes over
// one that it does not know, so a typing slip would silently change the question.
type queryParameters map[string][]parameter

// parameter is as the OpenAPI document has it.
type parameter struct {
	Name, In string
	Enum     []string
	Items    struct{ Enum []string }
}

func readQueryParameters(document string) (queryParameters, error) {
	var spec struct {
		Paths map[string]map[string]struct{ Parameters []parameter }
	}
	if err := json.Unmarshal([]byte(document), &spec); err != nil {
		return nil, fmt.Errorf("read the OpenAPI document: %w", err)
	}
	routes := queryParameters{}
	for path, operations := range spec.Paths {
		for method, operation := range operations {
			routes[strings.ToUpper(method)+" "+path] = slices.DeleteFunc(operation.Parameters, func(p parameter) bool { return p.In != "query" })
		}
	}
	return routes, nil
}

var withoutWildcards = strings.NewReplacer("=*}", "}", "=**}", "}")

func (q queryParameters) check(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		pattern, _ := runtime.HTTPPattern(r.Context())
		query, err := canonicalQuery(r.URL.RawQuery, q[r.Method+" "+withoutWildcards.Replace(pattern.String())])
		if err != nil {
			refuse(w, http.StatusBadRequest, codes.InvalidArgument, err.Error())
			return
		}
		r.Form = query
		next(w, r, path)
	}
}

// canonicalQuery also takes page_size for pageSize, and spread for STRATEGY_SPREAD.
func canonicalQuery(raw string, known []parameter) (url.Values, error) {
	given, err := url.ParseQuery(raw)
	if err != nil {
		return nil, fmt.Errorf("query: %w", err)
	}
	query := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := slices.IndexFunc(known, func(p parameter) bool { return strings.EqualFold(p.Name, strings.ReplaceAll(name, "_", "")) })
		if i < 0 {
			return nil, unknownParameter(name, known)
		}
		for _, value := range given[name] {
			value, err = known[i].canonical(value)
			if err != nil {
				return nil, err
			}
			query.Add(known[i].Name, value)
		}
	}
	return query, nil
}

func unknownParameter(name string, known []parameter) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown query parameter %.60q; this route takes none", name)
	}
	var names []string
	for _, p := range known {
		names = append(names, p.Name)
	}
	return fmt.Errorf("unknown query parameter %.60q; this route takes %s", name, strings.Join(names, ", "))
}

func (p parameter) canonical(value string) (string, error) {
	all := slices.Concat(p.Enum, p.Items.Enum)
	if !utf8.ValidString(value) {
		return "", fmt.Errorf("%s: %.60q is not UTF-8", p.Name, value)
	}
	if len(all) == 0 {
		return value, nil
	}
	spelled := strings.ToUpper(strings.ReplaceAll(value, "-", "_"))
	prefix := strings.TrimSuffix(all[0], "UNSPECIFIED")
	choices := all[1:]
	for _, choice := range choices {
		if spelled == choice || prefix+spelled == choice {
			return choice, nil
		}
	}
	return "", fmt.Errorf("%s: %.60q is not one of %s", p.Name, value, strings.Join(choices, ", "))
}
