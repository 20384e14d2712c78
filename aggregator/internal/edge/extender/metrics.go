package extender

import (
	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	callDuration *prometheus.HistogramVec
	refusals     *prometheus.CounterVec
	binds        *prometheus.CounterVec
	unjudged     prometheus.Counter
	missingHolds prometheus.Counter
	bindingWaits prometheus.Counter
}

func newMetrics() metrics {
	m := metrics{
		callDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "headroom_extender_call_duration_seconds",
			Help:    "Time to answer the scheduler, by verb. It includes waits for earlier pods.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .1, .5, 1, 2},
		}, []string{"verb"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_extender_refusals_total",
			Help: "Nodes that the extender refused for a pod, by verb and by mode: enforced, or shadow if the refusal was only recorded.",
		}, []string{"verb", "mode"}),
		binds: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_extender_binds_total",
			Help: "Calls to bind, by result: held, plain (the pod needed no hold), refused, or failed (as when Postgres or the watch was down).",
		}, []string{"result"}),
		unjudged: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_unjudged_total",
			Help: "Filter calls in which no node was checked, because the cluster's current state was unknown or the pod is past a limit.",
		}),
		missingHolds: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_missing_holds_total",
			Help: "Filter calls for a pod whose annotation names a hold that reserves nothing for that pod.",
		}),
		bindingWaits: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_binding_waits_total",
			Help: "Filter calls that waited to learn the node of the previous pod.",
		}),
	}
	// Each series starts at 0, so that increase() sees its first call.
	for _, result := range []string{boundWithHold, boundWithoutHold, bindRefused, bindFailed} {
		m.binds.WithLabelValues(result)
	}
	return m
}

func (m *metrics) register(registry prometheus.Registerer) {
	registry.MustRegister(m.callDuration, m.refusals, m.binds, m.unjudged, m.missingHolds, m.bindingWaits)
}

func (m *metrics) countRefusals(verb string, enforced, shadow int) {
	m.refusals.WithLabelValues(verb, "enforced").Add(float64(enforced))
	m.refusals.WithLabelValues(verb, "shadow").Add(float64(shadow))
}
