package recording

import (
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestTallyRefusesAdviceThatNeverCommitsItself(t *testing.T) {
	for name, c := range map[string]struct {
		advice   *headroomv1.Advice
		tooVague bool
	}{
		"exact":    {fits(func(*headroomv1.Placement) {}), false},
		"varies":   {fits(func(p *headroomv1.Placement) { p.Varies = true }), true},
		"may fail": {&headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_MAY_FAIL}, true},
	} {
		t.Run(name, func(t *testing.T) {
			var tally Tally
			for range 30 {
				tally.Add(admitted, c.advice)
			}
			if err := tally.TooVague(); (err != nil) != c.tooVague || tally.Wrong > 0 {
				t.Errorf("%s: got %v, want an error: %t", &tally, err, c.tooVague)
			}
		})
	}
}
