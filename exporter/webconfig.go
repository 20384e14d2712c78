package exporter

import (
	"context"
	"log/slog"
	"regexp"
	"strings"
)

// quotedValue is how the YAML library repeats a misplaced value, which in the
// web config file may be a password.
var quotedValue = regexp.MustCompile("(?s) `.*?` into ")

// withoutValues makes one line of an error about the web config file.
func withoutValues(message string) string {
	return strings.Join(strings.Fields(quotedValue.ReplaceAllString(message, " into ")), " ")
}

// toolkitLog removes quoted values from the log of exporter-toolkit, which reads the web config file again for each
// request and logs what is wrong with it.
type toolkitLog struct{ slog.Handler }

func (l toolkitLog) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, withoutValues(record.Message), record.PC)
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Value.Kind() == slog.KindString {
			attr.Value = slog.StringValue(withoutValues(attr.Value.String()))
		}
		clean.AddAttrs(attr)
		return true
	})
	return l.Handler.Handle(ctx, clean)
}
