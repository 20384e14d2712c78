package pending

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// advisor explains many items on one fleet, and scans the nodes once for all queries that differ only in their names.
// One goroutine uses it.
type advisor struct {
	cluster *cluster.Cluster
	fleet   placement.Fleet
	// preview is nil until a Workload needs it.
	preview *placement.QueuePreview
	answers map[string]Answer
	// specIDs gives each distinct spec a number, which stands for it in the keys of answers.
	specIDs map[model.EncodedSpec]int
	// podSets has each spec with the API server's defaults and its devices. It has nil for a spec that is not valid.
	podSets map[model.EncodedSpec]*workload.PodSet
}

func newAdvisor(c *cluster.Cluster, fleet placement.Fleet) *advisor {
	return &advisor{
		cluster: c,
		fleet:   fleet,
		answers: map[string]Answer{},
		specIDs: map[model.EncodedSpec]int{},
		podSets: map[model.EncodedSpec]*workload.PodSet{},
	}
}

// advise answers a query, or returns the answer to a like one. It fails only when ctx ends.
// standing has whatever else decides the answer, such as a Workload's priority.
func (a *advisor) advise(ctx context.Context, fleet placement.Fleet, query placement.Query, standing string) (Answer, error) {
	query.Gangs = withoutGroupName(query.Gangs)
	key := standing + "\n" + a.queryKey(query)
	if answer, isKnown := a.answers[key]; isKnown {
		return answer, nil
	}
	request, invalid := advice.NewRequest(fleet, query)
	answer := Answer{Cause: Undecided, Invalid: invalid}
	if invalid == nil {
		advised, err := placement.Advise(ctx, request)
		if err != nil {
			return Answer{}, err
		}
		answer = answerOfAdvice(advised)
	}
	a.answers[key] = answer
	return answer, nil
}

// anyGroupName takes the place of a group's own name, which advice quotes and like workloads do not share.
const anyGroupName = "the workload"

// withoutGroupName returns copies of gangs that are all of one group, with anyGroupName for its name. It returns other gangs as they are.
func withoutGroupName(gangs []*workload.Gang) []*workload.Gang {
	var renamed []*workload.Gang
	for _, gang := range gangs {
		if gang.Group.Name == "" || gang.Group.Name != gangs[0].Group.Name {
			return gangs
		}
		copied := *gang
		copied.Group.Name = anyGroupName
		renamed = append(renamed, &copied)
	}
	return renamed
}

// queryKey is equal for queries that differ only in names, and in labels that no rule selects by.
func (a *advisor) queryKey(query placement.Query) string {
	var key strings.Builder
	for _, spec := range query.Specs() {
		unnamed := *spec
		if spec.Queue != nil {
			unnamed.Queue = new(*spec.Queue)
			unnamed.Queue.Workload = ""
		}
		fmt.Fprintln(&key, a.specID(model.EncodeSpec(unnamed)), spec.Count, spec.NodeName, spec.Elastic, spec.StartsAfter, a.labelsKey(spec))
	}
	for _, gang := range query.Gangs {
		rules := *gang
		rules.Name = ""
		rules.Workers = nil
		rules.Leader = nil
		rules.MemberNames = nil
		fmt.Fprintln(&key, rules, gang.Leader != nil)
	}
	return key.String()
}

func (a *advisor) specID(spec model.EncodedSpec) int {
	if a.specIDs[spec] == 0 {
		a.specIDs[spec] = len(a.specIDs) + 1
	}
	return a.specIDs[spec]
}

// labelsKey returns a pod's labels if its own rules, or those of the fleet's pods, may select it by them.
func (a *advisor) labelsKey(spec *model.PodSpec) string {
	pod := &model.Pod{Name: spec.NamespaceOrDefault() + "/" + spec.Name, LabelsKnown: true, Labels: spec.Labels}
	if len(model.SelectedLabels(spec)) == 0 && len(a.fleet.TermsMaybeSelecting(pod)) == 0 {
		return ""
	}
	return labels.Set(spec.Labels).String()
}

// demandOf returns what so many pods of a spec request.
func (a *advisor) demandOf(spec model.EncodedSpec, count int) capacity.Demand {
	pod, isKnown := a.podSets[spec]
	if !isKnown {
		pod = a.newPodSet(spec.Decode())
		a.podSets[spec] = pod
	}
	if pod == nil {
		return capacity.Demand{amount.Pods: float64(count)}
	}
	return capacity.DemandOf(pod, count)
}

// newPodSet returns nil for a spec that is not valid, and leaves out the devices if one of their classes is unknown.
// The work's answer reports both faults.
func (a *advisor) newPodSet(spec *model.PodSpec) *workload.PodSet {
	admitted, err := admission.Admit(spec, a.fleet.Objects)
	if err != nil {
		return nil
	}
	// A claim's requests are read only on a fleet with ResourceSlices, and they are demand on any fleet.
	fleet := a.fleet.Snapshot
	fleet.HasSlices = true
	withDevices, err := admitted.Pod.WithDevices(&workload.Names{Fleet: fleet})
	if err != nil {
		return admitted.Pod
	}
	return withDevices
}
