package api

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var (
	predictionsDesc = prometheus.NewDesc("headroom_predictions_total",
		"Bound pods by the verdict on their binding, its basis, what the kubelet did (admitted or rejected) and the result: agreed, disagreed, or undecided for may_fail and none.",
		[]string{"verdict", "basis", "kubelet", "result"}, nil)
	rejectionsDesc = prometheus.NewDesc("headroom_kubelet_rejections_total", "Pods that a kubelet rejected, by its reason.", []string{"reason"}, nil)
	droppedDesc    = prometheus.NewDesc("headroom_incidents_dropped_total", "Pods that went unscored or unrecorded, since too many were waiting to be.", nil, nil)
	watchDesc      = prometheus.NewDesc("headroom_kubernetes_up", "Whether a kind of object is being followed, or published.", []string{"kind"}, nil)
	holdsDesc      = prometheus.NewDesc("headroom_holds", "Active holds.", nil, nil)
	racesDesc      = prometheus.NewDesc("headroom_hold_races_total", "Times that a hold lost a race for its room and was advised anew.", nil, nil)
)

// clusterCollector reads the score, the watch and the holds at each scrape.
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
		for _, reason := range []string{"TopologyAffinityError", "SMTAlignmentError", "UnexpectedAdmissionError"} {
			rejections[reason] += 0
		}
		for _, verdict := range []headroomv1.Verdict{headroomv1.Verdict_VERDICT_FITS, headroomv1.Verdict_VERDICT_NO_FIT} {
			for _, admitted := range []bool{true, false} {
				outcomes[incidents.Outcome{Verdict: verdict, Basis: headroomv1.Basis_BASIS_KUBELET, Admitted: admitted}] += 0
			}
		}
	}
	for o, count := range outcomes {
		result := "undecided"
		kubelet := "rejected"
		if o.Decided() {
			result = "disagreed"
			if o.Agreed() {
				result = "agreed"
			}
		}
		if o.Admitted {
			kubelet = "admitted"
		}
		out <- prometheus.MustNewConstMetric(predictionsDesc, prometheus.CounterValue, float64(count), shortName(o.Verdict.String()), shortName(o.Basis.String()), kubelet, result)
	}
	for reason, count := range rejections {
		out <- prometheus.MustNewConstMetric(rejectionsDesc, prometheus.CounterValue, float64(count), strings.ToValidUTF8(reason, "?"))
	}
	for _, feed := range c.services.Cluster.Feeds() {
		out <- prometheus.MustNewConstMetric(watchDesc, prometheus.GaugeValue, oneIf(feed.Synced && feed.Fault == ""), feed.Kind)
	}
	out <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(c.services.Recorder.Dropped()))
	out <- prometheus.MustNewConstMetric(holdsDesc, prometheus.GaugeValue, float64(c.services.Cluster.Fleet.Snapshot().HoldCount()))
	out <- prometheus.MustNewConstMetric(racesDesc, prometheus.CounterValue, float64(c.services.Holds.Races()+c.services.Scheduling.Races()))
}

// shortName gives may_fail for VERDICT_MAY_FAIL, and none for the zero value.
func shortName(enum string) string {
	_, name, _ := strings.Cut(enum, "_")
	return strings.ToLower(strings.Replace(name, "UNSPECIFIED", "NONE", 1))
}
