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

// formula matches the start of a formula wherever a spreadsheet could begin a cell, whichever separator the spreadsheet uses.
var formula = regexp.MustCompile(`(^|[;,\t\r\n])([ "]*[=+\-@＝＋－＠])`)

func escapeFormulas(text string) string {
	text = formula.ReplaceAllString(text, "$1'$2")
	if strings.IndexAny(text, "\t\r\n") == 0 {
		return "'" + text
	}
	return text
}

type field struct{ column, value string }

// fieldsOf returns the columns of one CSV record with their values. An unknown value is empty. row is nil for the header.
func fieldsOf(report *headroomv1.Report, section string, row *headroomv1.ReportRow) []field {
	f := row.GetFigures()
	room := f.GetRoom()
	waste := f.GetWaste()
	forecast := row.GetForecast()
	hasHours := f.GetHours() > 0
	hasNodes := section != "namespace"
	outlook := ""
	if forecast != nil {
		outlook = strings.ToLower(strings.TrimPrefix(forecast.GetOutlook().String(), "FORECAST_OUTLOOK_"))
	}
	fields := []field{
		{"section", section},
		{"resource", escapeFormulas(row.GetResource())},
		{"group", escapeFormulas(row.GetGroup())},
		{"hours", csvNumber(f.GetHours(), hasHours)},
		{"capacity", csvNumber(f.GetCapacity(), hasNodes)},
		{"allocated", csvNumber(f.GetAllocated(), true)},
		{"allocated_hours", csvNumber(f.GetAllocatedHours(), hasHours)},
		{"peak", csvNumber(f.GetPeak(), f != nil && f.Peak != nil)},
		{"p95", csvNumber(f.GetP95(), f != nil && f.P95 != nil)},
		{"used", csvNumber(f.GetUsed(), f != nil && f.Used != nil)},
		{"unknown", csvNumber(f.GetUnknown(), hasNodes)},
		{"silent", csvNumber(f.GetSilent(), hasNodes)},
		{"compared_allocated", csvNumber(row.GetCompared().GetAllocated(), row.GetCompared() != nil)},
		{"trend_per_week", csvNumber(row.GetTrendPerWeek(), row != nil && row.TrendPerWeek != nil)},
		{"free", csvNumber(room.GetFree(), room != nil)},
		{"fits_current_pods", csvNumber(room.GetFitsCurrentPods(), room != nil)},
	}
	for _, loss := range figure.Losses {
		column := strings.ReplaceAll(strings.ToLower(loss.Name), " ", "_")
		fields = append(fields, field{column, csvNumber(loss.Of(room), room != nil)})
	}
	return append(fields,
		field{"idle_exclusive", csvNumber(waste.GetIdleExclusive(), waste != nil && waste.IdleExclusive != nil)},
		field{"finished_init", csvNumber(waste.GetFinishedInit(), true)},
		field{"misaligned", csvNumber(waste.GetMisaligned(), true)},
		field{"prized", csvNumber(waste.GetPrized(), true)},
		field{"outlook", outlook},
		field{"runs_out_earliest", csvDate(forecast.GetEarliest())},
		field{"runs_out_expected", csvDate(forecast.GetExpected())},
		field{"runs_out_latest", csvDate(forecast.GetLatest())},
		field{"backtest_error", csvNumber(forecast.GetBacktestError(), forecast.GetBacktestError() > 0)},
		field{"sample", strconv.FormatBool(report.GetSample())},
		field{"usable_now", csvNumber(row.GetUsableNow(), row != nil && row.UsableNow != nil)},
		field{"since", csvTime(report.GetSince())},
		field{"until", csvTime(report.GetUntil())},
	)
}

// csvNumber formats a number with at most three decimals.
func csvNumber(n float64, known bool) string {
	if !known {
		return ""
	}
	text := strconv.FormatFloat(n, 'f', 3, 64)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

func csvDate(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.DateOnly)
}

// WriteReportCSV writes a report's figures as one table. No name in it can be taken for a formula.
func WriteReportCSV(w io.Writer, report *headroomv1.Report) error {
	sections := []struct {
		name string
		rows []*headroomv1.ReportRow
	}{
		{"fleet", report.GetResources()},
		{"group", report.GetGroups()},
		{"namespace", report.GetNamespaces()},
	}
	var records [][]field
	for _, section := range sections {
		for _, row := range section.rows {
			records = append(records, fieldsOf(report, section.name, row))
		}
	}
	return writeCSV(w, fieldsOf(report, "", nil), records)
}

// writeCSV writes the column names of header, and then the values of each record.
func writeCSV(w io.Writer, header []field, records [][]field) error {
	lines := make([][]string, 1+len(records))
	for _, f := range header {
		lines[0] = append(lines[0], f.column)
	}
	for i, record := range records {
		for _, f := range record {
			lines[1+i] = append(lines[1+i], f.value)
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}
