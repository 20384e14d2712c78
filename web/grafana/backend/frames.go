package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-plugin-sdk-go/data"
)

const sampleNotice = "Sample data: some of these nodes are made up, and describe no real machine."

// answer is the result of one query. It has at least one frame.
type answer struct {
	frames   data.Frames
	sample   bool
	warnings []string
}

// withNotices returns the frames with the warnings attached.
// The notice about sample data goes on every frame, since a panel may show only one of the frames.
func (a answer) withNotices() data.Frames {
	if a.sample {
		for _, frame := range a.frames {
			frame.AppendNotices(data.Notice{Severity: data.NoticeSeverityWarning, Text: sampleNotice})
		}
	}
	for _, warning := range a.warnings {
		a.frames[0].AppendNotices(data.Notice{Severity: data.NoticeSeverityWarning, Text: warning})
	}
	return a.frames
}

// typed marks frames with their type. In Grafana's data plane contract, "no data" is one frame without fields.
func typed(kind data.FrameType, frames data.Frames) data.Frames {
	if len(frames) == 0 {
		frames = data.Frames{data.NewFrame("")}
	}
	for _, frame := range frames {
		frame.Meta = &data.FrameMeta{Type: kind, TypeVersion: data.FrameTypeVersion{0, 1}}
	}
	return frames
}

func table(columns ...*data.Field) data.Frames {
	return data.Frames{data.NewFrame("", columns...).SetMeta(&data.FrameMeta{PreferredVisualization: data.VisTypeTable})}
}

func column[Row, Value any](name string, rows []Row, value func(Row) Value) *data.Field {
	return data.NewField(name, nil, mapped(rows, value))
}

func mapped[Row, Value any](rows []Row, value func(Row) Value) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}

func withUnit(unit string, field *data.Field) *data.Field {
	return field.SetConfig(&data.FieldConfig{Unit: unit})
}

// nullIfZero turns the zero that the API uses for "unknown" into null.
func nullIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// legend joins the parts that are not empty.
func legend(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// distinct numbers the repeats of a name, since Grafana would merge or refuse them.
func distinct(names []string) []string {
	taken := map[string]bool{}
	result := make([]string, len(names))
	for i, name := range names {
		result[i] = name
		for n := 2; taken[result[i]]; n++ {
			result[i] = fmt.Sprintf("%s (%d)", name, n)
		}
		taken[result[i]] = true
	}
	return result
}

// word turns an enum's name, such as DEVICE_PATH_PCIE_ROOT, into one such as pcie_root.
func word(value fmt.Stringer, prefix string) string {
	return strings.Replace(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "unspecified", "unknown", 1)
}
