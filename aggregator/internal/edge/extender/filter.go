package extender

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// The waits of one call add up to less than the httpTimeout that we ship.
	bindingWait = 500 * time.Millisecond
	watchWait   = 50 * time.Millisecond
	reportWait  = time.Second
	// A wait for each of so many pods is no longer than the scheduler's own longest backoff.
	shortQueue = 10

	maxShadowReasons = 10
	maxShadowNodes   = 5
)

// filteredPod is a pod that passed filter at a time.
type filteredPod struct {
	pod *cluster.Pod
	at  time.Time
}

// judgment is a pod on the offered nodes at one moment.
type judgment struct {
	*scheduling.Screening
	// findings has one finding for each node that the scheduler offered.
	findings []*placement.Finding
	// enforced and shadow have a refusal or nil for each node.
	enforced, shadow []*placement.Finding
	// modelled is set when some node that passes has a model of its kubelet.
	modelled bool
	// awaitsReport is set when a node's next report should end a refusal.
	awaitsReport bool
}

func (j *judgment) passes() bool { return slices.Contains(j.enforced, nil) }

// matters reports whether another pod's place could change the answer in a way that the scheduler cannot see.
func (j *judgment) matters() bool { return j.HoldCount() > 0 || j.Managed() && j.modelled }

func (e *Extender) judge(ctx context.Context, o *offer) (*judgment, error) {
	screening, err := e.screen(o.pod)
	if err != nil {
		return nil, err
	}
	findings, err := screening.Judge(ctx, o.names)
	j := &judgment{
		Screening: screening,
		findings:  findings,
		enforced:  slices.Clone(findings),
		shadow:    make([]*placement.Finding, len(findings)),
	}
	enforcing := e.enforcesOn(o.pod)
	for i, found := range findings {
		switch {
		case !e.refuses(found):
			j.enforced[i] = nil
			j.modelled = j.modelled || found.Verdict == fits || found.Verdict == mayFail
		case enforcing && e.enforcesAt(screening, o.names[i], o.labelsOf(i)):
			j.awaitsReport = j.awaitsReport || found.Passing
		default:
			j.enforced[i] = nil
			j.shadow[i] = found
		}
	}
	return j, err
}

func (e *Extender) filter(ctx context.Context, body []byte) ([]byte, error) {
	o, err := decodeOffer(body)
	if err != nil {
		return nil, err
	}
	enforcing := e.enforcesOn(o.pod)
	// Only a watch can tell when a pod that was let through has been bound.
	tracking := enforcing && e.cluster.Watching()
	watched := e.cluster.Watched(o.pod)
	j, err := e.judge(ctx, &o)
	if tracking && err == nil {
		j, err = e.judgeWhenCurrent(ctx, &o, j)
	}
	if err != nil {
		e.unjudged.Inc()
		if enforcing && !errors.Is(err, service.ErrInvalid) {
			return json.Marshal(extenderv1.ExtenderFilterResult{Error: reasonPrefix + err.Error()})
		}
		return o.filtered(make([]*placement.Finding, len(o.names))), nil
	}
	if o.pod.HoldRef != nil && !j.HasPlace() {
		e.missingHolds.Inc()
	}
	e.countRefusals("filter", countRefused(j.enforced), countRefused(j.shadow))
	e.noteShadow(&o, j.shadow)
	if tracking {
		e.assume(&o, j, watched)
	}
	return o.filtered(j.enforced), nil
}

// judgeWhenCurrent waits, briefly, for what the scheduler knows and the fleet does not yet.
func (e *Extender) judgeWhenCurrent(ctx context.Context, o *offer, j *judgment) (_ *judgment, err error) {
	// The scheduler asks about the next pod while the last is still being bound.
	if last := e.last.Load(); last != nil && last.pod.ObjectUID != o.pod.ObjectUID && j.matters() {
		deadline := last.at.Add(bindingWait)
		if time.Now().Before(deadline) && !e.scheduling.Placed(last.pod) {
			e.bindingWaits.Inc()
			e.cluster.Await(ctx, deadline, func() bool { return e.scheduling.Placed(last.pod) })
		}
		j, err = e.judge(ctx, o)
		if err != nil {
			return nil, err
		}
	}
	// A pod that finds no node is tried again only on a cluster event, which a report is not.
	retry := func(a *allowance, most time.Duration, settled func() bool) {
		over := false
		end := time.Now().Add(most)
		look := func() bool {
			j, err = e.judge(ctx, o)
			over = err != nil || j.passes() || settled()
			return over
		}
		// The last try after a burst is the one that counts, and by then the allowance is spent.
		e.cluster.Await(ctx, end, func() bool { return !e.delaysLittle(o.pod) || look() })
		if left := time.Until(end); !over && left > 0 {
			a.spend(left, func(deadline time.Time) { e.cluster.Await(ctx, deadline, look) })
		}
	}
	// The scheduler may be the first to know that a pod has ended, or that the node of a hold is lost.
	isTemporary := func(f *placement.Finding) bool { return !f.Permanent }
	if !j.passes() && (j.HasPlace() || slices.ContainsFunc(j.enforced, isTemporary)) {
		retry(&e.forWatch, watchWait, func() bool { return j.awaitsReport })
	}
	if err == nil && !j.passes() && j.awaitsReport {
		retry(&e.forReports, reportWait, func() bool { return !j.awaitsReport })
	}
	return j, err
}

// delaysLittle reports whether few pods wait for a node, and the scheduler has tried all but this one.
func (e *Extender) delaysLittle(pod *cluster.Pod) bool {
	waiting, few := e.cluster.Unscheduled(shortQueue)
	return few && !slices.ContainsFunc(waiting, func(other *cluster.Pod) bool {
		return other.Reason == "" && other.ObjectUID != pod.ObjectUID && !e.scheduling.Placed(other)
	})
}

func countRefused(refusals []*placement.Finding) (count int) {
	for _, found := range refusals {
		if found != nil {
			count++
		}
	}
	return count
}

func (e *Extender) noteShadow(o *offer, refusals []*placement.Finding) {
	var grouped []*headroomv1.Rejection
	byReason := map[string]*headroomv1.Rejection{}
	for i, found := range refusals {
		if found == nil {
			continue
		}
		r := byReason[found.Reason]
		if r == nil {
			r = &headroomv1.Rejection{Message: found.Reason}
			byReason[found.Reason] = r
			grouped = append(grouped, r)
		}
		r.NodeCount++
		if len(r.GetNodes()) < maxShadowNodes {
			r.Nodes = append(r.Nodes, o.names[i])
		}
	}
	if grouped == nil {
		return
	}
	slices.SortStableFunc(grouped, func(a, b *headroomv1.Rejection) int { return cmp.Compare(b.GetNodeCount(), a.GetNodeCount()) })
	grouped = grouped[:min(len(grouped), maxShadowReasons)]
	var reasons []string
	for _, r := range grouped {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", r.GetMessage(), r.GetNodeCount()))
	}
	e.recorder.NoteShadowRefusal(o.pod, fmt.Sprintf("would have refused %d of %d nodes: %s", countRefused(refusals), len(refusals), strings.Join(reasons, "; ")), grouped)
}
