package api

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	predictionsDesc = prometheus.NewDesc("headroom_predictions_total",
		"Bound pods by the verdict on their binding, its basis, what the kubelet did (admitted or rejected) "+
			"and the result: agreed, disagreed, or undecided for may_fail and none.",
		[]string{"verdict", "basis", "kubelet", "result"}, nil)
	rejectionsDesc = prometheus.NewDesc("headroom_kubelet_rejections_total",
		"Pods that a kubelet rejected, by its reason.", []string{"reason"}, nil)
	droppedDesc = prometheus.NewDesc("headroom_incidents_dropped_total",
		"Pods that went unscored or unrecorded, because too many were waiting for that.", nil, nil)
	watchDesc = prometheus.NewDesc("headroom_kubernetes_up",
		"1 while a kind of object is being watched, or published.", []string{"kind"}, nil)
	holdsDesc = prometheus.NewDesc("headroom_holds", "Active holds.", nil, nil)
	racesDesc = prometheus.NewDesc("headroom_hold_races_total",
		"Times that a hold lost a race for its room and was advised anew.", nil, nil)
)

// clusterCollector reads the scores of predictions, the state of each watch and the holds at each scrape.
type clusterCollector struct{ services *ServerServices }

func (clusterCollector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{predictionsDesc, rejectionsDesc, droppedDesc, watchDesc, holdsDesc, racesDesc} {
		descs <- desc
	}
}

func (c clusterCollector) Collect(out chan<- prometheus.Metric) {
	outcomes, rejections := c.services.Recorder.Scores()
	if c.services.Cluster.Watching() {
		// A series that begins at 1 would hide the first disagreement or rejection from increase().
		for _, kubeletReason := range []string{"TopologyAffinityError", "SMTAlignmentError", "UnexpectedAdmissionError"} {
			rejections[kubeletReason] += 0
		}
		for _, verdict := range []reason.Verdict{reason.Fits, reason.NoFit} {
			for _, admitted := range []bool{true, false} {
				outcomes[incidents.Outcome{Verdict: verdict, Basis: placement.BasisKubelet, Admitted: admitted}] += 0
			}
		}
	}
	for outcome, count := range outcomes {
		out <- prometheus.MustNewConstMetric(predictionsDesc, prometheus.CounterValue, float64(count), outcomeLabels(outcome)...)
	}
	for kubeletReason, count := range rejections {
		out <- prometheus.MustNewConstMetric(rejectionsDesc, prometheus.CounterValue, float64(count), strings.ToValidUTF8(kubeletReason, "?"))
	}
	for _, watch := range c.services.Cluster.WatchStates() {
		out <- prometheus.MustNewConstMetric(watchDesc, prometheus.GaugeValue, oneIf(watch.Synced && watch.Fault == ""), watch.Kind)
	}
	out <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(c.services.Recorder.Dropped()))
	out <- prometheus.MustNewConstMetric(holdsDesc, prometheus.GaugeValue, float64(c.services.Cluster.Fleet.Snapshot().HoldCount()))
	races := c.services.Holds.Races() + c.services.Scheduling.Races()
	out <- prometheus.MustNewConstMetric(racesDesc, prometheus.CounterValue, float64(races))
}

// outcomeLabels returns the values of the labels of predictionsDesc.
func outcomeLabels(outcome incidents.Outcome) []string {
	kubelet := "rejected"
	if outcome.Admitted {
		kubelet = "admitted"
	}
	result := "disagreed"
	if !outcome.Decided() {
		result = "undecided"
	} else if outcome.Agreed() {
		result = "agreed"
	}
	return []string{shortName(headroomv1.Verdict(outcome.Verdict).String()), shortName(headroomv1.Basis(outcome.Basis).String()), kubelet, result}
}

// shortName gives may_fail for VERDICT_MAY_FAIL, and none for the zero value.
func shortName(enum string) string {
	_, name, _ := strings.Cut(enum, "_")
	return strings.ToLower(strings.Replace(name, "UNSPECIFIED", "NONE", 1))
}
