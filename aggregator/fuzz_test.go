package aggregator_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator"
	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// A file of objects is refused as bad input, or gives a fleet that can be asked.
func FuzzObjects(f *testing.F) {
	state, _ := protojson.Marshal(machine("n", cpus("p", 2)))
	examples := []string{
		nodeObject("a") + bound("p", "a", "ReplicaSet", 2), nodeObject("a") + numaTotals("a", 8, 4),
		nodeObject("a") + slice("a", "", gpu("g", "8Gi", "attributes: {n: {int: 1}}")) + allocated("c", "a", "g", ""),
		object("headroom.dev/v1", "NodeState", "n", `spec: {name: "n", snapshot: `+strings.ReplaceAll(string(state), " ", "")+"}"),
	}
	seeded.Fuzz(f, 300, examples, func(t *testing.T, text string) {
		a := quiet()
		_, err := a.AddObjects(strings.NewReader(strings.ReplaceAll(text, "\t", " ")), "f")
		if err != nil && (!errors.Is(err, aggregator.ErrBadInput) || !strings.HasPrefix(err.Error(), "f") || slices.Contains(examples, text)) {
			t.Fatal(err)
		}
		report, err := a.Reports().GetReport(t.Context(), &headroomv1.GetReportRequest{})
		if err != nil {
			t.Fatal(err)
		}
		for _, answer := range []proto.Message{report, adviseOn(t, a, asks(2))} {
			if text, err := protojson.Marshal(answer); err != nil || notANumber.Match(text) {
				t.Fatalf("got %s, %v", text, err)
			}
		}
	})
}
