package figure

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestPhrase(t *testing.T) {
	for want, got := range map[string]string{
		"12.5 CPUs":     Phrase("cpu", 12.49),
		"12,345 CPUs":   Phrase("cpu", 12345.4),
		"0 CPUs":        Phrase("cpu", -0.001),
		"3Gi of memory": Phrase("memory", 3<<30),
		"2 big-gpu":     Phrase("class.headroom.dev/big-gpu", 2),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTablesLeaveOutWhatHasNoFigures(t *testing.T) {
	report := &headroomv1.Report{
		Resources: []*headroomv1.ReportRow{{Resource: "cpu", Figures: &headroomv1.Figures{Capacity: 64, Allocated: 16}}},
	}
	tables := TablesOf(report)
	want := Table{
		Title:  "Capacity",
		Header: []string{"Resource", "Capacity", "Allocated", "Share"},
		Names:  1,
		Rows:   [][]string{{"CPU", "64", "16", "25%"}},
	}
	if diff := cmp.Diff(want, tables.Capacity); diff != "" {
		t.Error(diff)
	}
	if len(tables.Waste.Rows) > 0 {
		t.Errorf("a report without waste has these rows of it: %v", tables.Waste.Rows)
	}
	report.Since = timestamppb.Now()
	if TablesOf(report).Capacity.Note == "" {
		t.Error("a report on a period does not say that its figures are means")
	}
}
