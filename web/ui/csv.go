package ui

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// formula matches wherever a spreadsheet could begin a cell, whichever separator it goes by.
var formula = regexp.MustCompile(`(^|[;,\t\r\n])([ "]*[=+\-@＝＋－＠])`)

func plainCell(text string) string {
	text = formula.ReplaceAllString(text, "$1'$2")
	if strings.IndexAny(text, "\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

type field struct{ column, value string }

func fieldsOf(section string, row *headroomv1.ReportRow, sample bool) []field {
	f := row.GetFigures()
	forecast := row.GetForecast()
	number := func(n float64, known bool) string {
		if !known {
			return ""
		}
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n, 'f', 3, 64), "0"), ".")
	}
	date := func(t *timestamppb.Timestamp) string {
		return map[bool]string{true: t.AsTime().Format(time.DateOnly)}[t != nil]
	}
	timed := f.GetHours() > 0
	ofNodes := section != "namespace"
	waste := f.GetWaste()
	fields := []field{
		{"section", section}, {"resource", plainCell(row.GetResource())}, {"group", plainCell(row.GetGroup())}, {"hours", number(f.GetHours(), timed)},
		{"capacity", number(f.GetCapacity(), ofNodes)}, {"allocated", number(f.GetAllocated(), true)}, {"allocated_hours", number(f.GetAllocatedHours(), timed)},
		{"peak", number(f.GetPeak(), f != nil && f.Peak != nil)}, {"p95", number(f.GetP95(), f != nil && f.P95 != nil)}, {"used", number(f.GetUsed(), f != nil && f.Used != nil)},
		{"unknown", number(f.GetUnknown(), ofNodes)}, {"silent", number(f.GetSilent(), ofNodes)},
		{"compared_allocated", number(row.GetCompared().GetAllocated(), row.GetCompared() != nil)},
		{"trend_per_week", number(row.GetTrendPerWeek(), row != nil && row.TrendPerWeek != nil)},
		{"free", number(f.GetRoom().GetFree(), f.GetRoom() != nil)}, {"usable", number(f.GetRoom().GetUsable(), f.GetRoom() != nil)},
	}
	for _, loss := range figure.Losses {
		fields = append(fields, field{strings.ReplaceAll(strings.ToLower(loss.Name), " ", "_"), number(loss.Of(f.GetRoom()), f.GetRoom() != nil)})
	}
	return append(fields,
		field{"idle_exclusive", number(waste.GetIdleExclusive(), waste != nil && waste.IdleExclusive != nil)}, field{"finished_init", number(waste.GetFinishedInit(), true)},
		field{"misaligned", number(waste.GetMisaligned(), true)}, field{"prized", number(waste.GetPrized(), true)},
		field{"outlook", map[bool]string{true: strings.ToLower(strings.TrimPrefix(forecast.GetOutlook().String(), "FORECAST_OUTLOOK_"))}[forecast != nil]},
		field{"runs_out_earliest", date(forecast.GetEarliest())}, field{"runs_out_expected", date(forecast.GetExpected())}, field{"runs_out_latest", date(forecast.GetLatest())},
		field{"backtest_error", number(forecast.GetBacktestError(), forecast.GetBacktestError() > 0)}, field{"sample", strconv.FormatBool(sample)})
}

// WriteReportCSV writes a report's figures as one table. No name in it can be taken for a formula.
func WriteReportCSV(w io.Writer, report *headroomv1.Report) error {
	records := [][]string{nil}
	for _, c := range fieldsOf("", nil, false) {
		records[0] = append(records[0], c.column)
	}
	for i, rows := range [][]*headroomv1.ReportRow{report.GetResources(), report.GetGroups(), report.GetNamespaces()} {
		for _, row := range rows {
			var record []string
			for _, c := range fieldsOf([]string{"fleet", "group", "namespace"}[i], row, report.GetSample()) {
				record = append(record, c.value)
			}
			records = append(records, record)
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}
