package ui

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func hours(at ...int) (points []*headroomv1.Point) {
	for _, hour := range at {
		points = append(points, &headroomv1.Point{Time: timestamppb.New(time.Unix(int64(hour)*3600, 0)), Capacity: 8, Allocated: 4})
	}
	return points
}

func reportNaming(name string) *headroomv1.Report {
	rows := []*headroomv1.ReportRow{{
		Resource: name, Group: name, Points: hours(1, 2), TrendPerWeek: new(-1.5), Figures: &headroomv1.Figures{Capacity: 8, Allocated: 4, Room: &headroomv1.Room{Free: 4, FitsCurrentPods: 4}},
	}}
	return &headroomv1.Report{
		GroupBy: name, Resources: rows, Groups: rows, Namespaces: rows, Warnings: []string{name}, Step: durationpb.New(time.Hour),
		Findings: []*headroomv1.ReportFinding{{Text: name}}, Shapes: []*headroomv1.PodShape{{Description: name}},
	}
}

func TestNamesStayTextInHTML(t *testing.T) {
	var page strings.Builder
	if err := WriteReportHTML(&page, reportNaming(`"><script>x</script>`)); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); strings.Contains(text, "<script") || !strings.Contains(text, "&lt;script&gt;") || strings.Contains(text, "http:") || strings.Contains(text, "ZgotmplZ") {
		t.Error(text)
	}
}

func TestNamesCannotBecomeFormulas(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "a;=b": "a;'=b", "\t=a": "'\t'=a", "a\n=b": "a\n'=b", `a,"b"`: `a,"b"`, "gpu-1": "gpu-1",
		" =a": "' =a", //nolint:gocritic // The space is the case.
	} {
		var file strings.Builder
		if err := WriteReportCSV(&file, reportNaming(name)); err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
		if err != nil || len(records) != 4 || records[2][1] != want || records[2][2] != want || !strings.Contains(file.String(), ",-1.5,") {
			t.Errorf("%q gives %q, %v", name, records, err)
		}
	}
}

func TestChartBreaksAtAGap(t *testing.T) {
	c := chartOf("", "cpu", hours(0, 1, 3), time.Hour)
	if want := "M52.0 160.0V85.0H157.0V85.0H262.0V160.0ZM367.0 160.0V85.0H472.0V160.0Z"; c.Allocated != want {
		t.Errorf("got %s, want %s", c.Allocated, want)
	}
}

func TestReportWithoutNodesIsNoAllClear(t *testing.T) {
	var page strings.Builder
	if err := WriteReportHTML(&page, &headroomv1.Report{}); err != nil {
		t.Fatal(err)
	}
	if text := page.String(); !strings.Contains(text, "No data yet") || strings.Contains(text, "Nothing stands out") {
		t.Error(text)
	}
}
