package ui

import (
	"strings"
	"testing"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestAdviceShowsUpdatesVictimsAndGivenKinds(t *testing.T) {
	preempting := &headroomv1.Advice{
		Verdict:    headroomv1.Verdict_VERDICT_MAY_FAIL,
		GivenKinds: []string{"PriorityClass", "ResourceQuota"},
		Queues:     []*headroomv1.QueueAdvice{{Namespace: "shop", Workload: "Job/<x>", LocalQueue: "team", Message: "1 pod would start"}},
		Updates:    []*headroomv1.UpdateAdvice{{Namespace: "shop", Workload: "Deployment/<web>", Message: "keeps 2 running pods"}},
		Placements: []*headroomv1.Placement{{
			Node:       "a",
			Verdict:    headroomv1.Verdict_VERDICT_MAY_FAIL,
			Basis:      headroomv1.Basis_BASIS_TOTALS,
			Containers: []*headroomv1.ContainerPlacement{{Name: "c"}},
			Victims:    []string{"ml/train", "ml/tune"},
			Doubts:     []*headroomv1.Doubt{{Message: "it starts on a only by preempting ml/train"}},
		}},
	}
	for _, c := range []struct {
		advice *headroomv1.Advice
		want   string
	}{
		{preempting, "<b>shop/Deployment/&lt;web&gt;</b> keeps 2 running pods."},
		{preempting, "<b>shop/Job/&lt;x&gt;</b> in queue <b>team</b>: 1 pod would start."},
		{preempting, "only by preempting ml/train"},
		{preempting, ">ml/train, ml/tune</td>"},
		{&headroomv1.Advice{RefusedBy: headroomv1.RefusedBy_REFUSED_BY_API_SERVER}, "Refused by the API server"},
		{&headroomv1.Advice{Placements: []*headroomv1.Placement{{Pod: "p", GrantsUnknown: true}}}, "<td>unknown</td><td>unknown</td>"},
		{preempting, "This answer is based on Nodes, Pods and objects of these kinds: PriorityClass, ResourceQuota."},
		{&headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_FITS}, "No quotas, limit ranges, classes or volumes were read."},
	} {
		var page strings.Builder
		for _, name := range []string{"verdict", "answer"} {
			if err := templates.ExecuteTemplate(&page, name, c.advice); err != nil {
				t.Fatal(err)
			}
		}
		if !strings.Contains(page.String(), c.want) {
			t.Errorf("the page lacks %q:\n%s", c.want, &page)
		}
	}
}
