package kubeobject

import (
	"slices"
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func TestRequire(t *testing.T) {
	const kind = "PriorityClass"
	notGiven := []reason.Doubt{reason.ObjectNotGiven{Kind: kind, Name: "gone"}}
	for name, c := range map[string]struct {
		class       string
		coverage    Coverage
		wantRefusal reason.Cause
		wantDoubts  []reason.Doubt
	}{
		"the files have it":        {class: "high", coverage: FromFiles},
		"the files lack it":        {class: "gone", coverage: FromFiles, wantDoubts: notGiven},
		"the cluster lacks it":     {class: "gone", coverage: Complete, wantRefusal: reason.ObjectDoesNotExist{Kind: kind, Name: "gone"}},
		"a failed watch had it":    {class: "high", coverage: Outdated, wantDoubts: []reason.Doubt{reason.KindOutdated{Kind: kind}}},
		"a failed watch lacked it": {class: "gone", coverage: Outdated, wantDoubts: notGiven},
	} {
		t.Run(name, func(t *testing.T) {
			lookup := &Lookup{Store: NewStore().With(&PriorityClass{Meta: Meta{Name: "high"}}).WithCoverage(kind, c.coverage)}
			// Asking twice must not note a doubt twice.
			for range 2 {
				if got := Require[*PriorityClass](lookup, "", c.class); (got != nil) != (c.class == "high") {
					t.Errorf("got the class %v", got)
				}
			}
			if lookup.Refusal != c.wantRefusal || !slices.Equal(lookup.Doubts, c.wantDoubts) {
				t.Errorf("got the refusal %#v and the doubts %#v", lookup.Refusal, lookup.Doubts)
			}
		})
	}
}
