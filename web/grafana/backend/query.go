package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
)

// query is stored in dashboards and alert rules, so its JSON may only grow. docs/reference/grafana-plugin.md defines it.
type query struct {
	Type   string `json:"queryType"`
	Figure string `json:"figure"`
	By     string `json:"by"`
	Format string `json:"format"`

	Classes         []string `json:"classes"`
	Kind            string   `json:"kind"`
	CompanionCPU    string   `json:"companionCpu"`
	CompanionMemory string   `json:"companionMemory"`

	Resources []string `json:"resources"`
	GroupBy   string   `json:"groupBy"`
	Groups    []string `json:"groups"`
	Step      string   `json:"step"`

	CPU      string   `json:"cpu"`
	Memory   string   `json:"memory"`
	Devices  []string `json:"devices"`
	Manifest string   `json:"manifest"`

	Nodes         []string `json:"nodes"`
	LabelSelector string   `json:"labelSelector"`
	Between       string   `json:"between"`
	Topology      string   `json:"topology"`

	List  string `json:"list"`
	Label string `json:"label"`

	period   backend.TimeRange
	interval time.Duration
}

type answerer func(context.Context, *client, query) (answer, error)

var queryTypes = map[string]answerer{
	"availability": availability,
	"series":       series,
	"fits":         fits,
	"numaNodes":    numaTable,
	"devices":      deviceTable,
	"distances":    distances,
	"variable":     variable,
}

// parseQuery ignores unknown fields, since Grafana adds its own.
func parseQuery(raw backend.DataQuery) (query, error) {
	q := query{period: raw.TimeRange, interval: raw.Interval}
	if err := json.Unmarshal(raw.JSON, &q); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			want := strings.Replace(wrong.Type.String(), "[]", "a list of ", 1)
			return q, fmt.Errorf("%s: want %s, not a JSON %s", wrong.Field, want, wrong.Value)
		}
		return q, fmt.Errorf("the query is not a JSON object: %w", err)
	}
	q.Type = cmp.Or(q.Type, raw.QueryType, "availability")
	_, err := choose("queryType", q.Type, queryTypes)
	return q, err
}

func choose[T any](field, name string, choices map[string]T) (T, error) {
	chosen, ok := choices[name]
	if !ok {
		return chosen, fmt.Errorf("%s: %.100q is not one of %s", field, name, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return chosen, nil
}
