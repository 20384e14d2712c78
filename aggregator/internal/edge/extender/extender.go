// Package extender answers kube-scheduler in its extender protocol.
package extender

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/incidents"
	"github.com/headroom/headroom/aggregator/internal/service/scheduling"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Prefix is the path of the scheduler's urlPrefix.
const Prefix = "/v1/extender/"

// MaxCallBytes is far past the limit for a request, since without nodeCacheCapable a call has every Node in it.
const MaxCallBytes = 128 << 20

const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
)

// Config is the operator's choices. The zero value is shadow mode.
type Config struct {
	Enforce bool
	// Namespaces and Nodes narrow Enforce, unless they are nil.
	Namespaces []string
	Nodes      labels.Selector

	RefuseMayFail, RefuseNoExporter bool
	Strategy                        headroomv1.Strategy
	// Binder is nil unless binding is on.
	Binder *kube.Cluster
}

// Extender is safe for concurrent use.
type Extender struct {
	Config
	cluster    *cluster.Cluster
	scheduling *scheduling.Service
	recorder   *incidents.Recorder
	// last is the latest pod that passed filter on several nodes. The scheduler may still be binding it.
	last atomic.Pointer[filteredPod]
	// Waits for the watch and for reports have an allowance each, so that waits for the watch cannot use up the time for reports.
	forWatch, forReports allowance

	calls           *prometheus.HistogramVec
	refusals, binds *prometheus.CounterVec
	unjudged        prometheus.Counter
	missingHolds    prometheus.Counter
	bindingWaits    prometheus.Counter
}

// New returns an extender that has yet to be registered.
func New(c *cluster.Cluster, s *scheduling.Service, recorder *incidents.Recorder, config Config) *Extender {
	e := &Extender{
		Config:     config,
		cluster:    c,
		scheduling: s,
		recorder:   recorder,
		calls: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "headroom_extender_call_duration_seconds",
			Help:    "Time to answer the scheduler, by verb. It includes waits for earlier pods.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .1, .5, 1, 2},
		}, []string{"verb"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_extender_refusals_total", Help: "Nodes refused to a pod, by verb and by mode: enforced, or shadow for those that only would have been.",
		}, []string{"verb", "mode"}),
		binds: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "headroom_extender_binds_total",
			Help: "Calls to bind, by result: held, plain (no hold was called for), refused, or failed (as when Postgres or the watch was away).",
		}, []string{"result"}),
		unjudged: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_unjudged_total", Help: "Filter calls that got no judgment, since the cluster was not known as it stands or the pod is past a limit.",
		}),
		missingHolds: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_missing_holds_total", Help: "Filter calls for a pod whose annotation names a hold that has no place for it.",
		}),
		bindingWaits: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "headroom_extender_binding_waits_total", Help: "Filter calls that waited to learn the node of the previous pod.",
		}),
	}
	for _, result := range []string{held, plain, refused, failed} {
		e.binds.WithLabelValues(result)
	}
	return e
}

// Register adds the routes and the metrics.
func (e *Extender) Register(mux *http.ServeMux, registry prometheus.Registerer) {
	registry.MustRegister(e.calls, e.refusals, e.binds, e.unjudged, e.missingHolds, e.bindingWaits)
	for verb, answer := range map[string]func(context.Context, []byte) ([]byte, error){
		"filter": e.filter, "prioritize": e.prioritize, "preempt": e.preempt, "bind": e.bind,
	} {
		mux.HandleFunc("POST "+Prefix+verb, func(w http.ResponseWriter, r *http.Request) {
			defer func(start time.Time) { e.calls.WithLabelValues(verb).Observe(time.Since(start).Seconds()) }(time.Now())
			var body []byte
			var err error
			if r.ContentLength <= MaxCallBytes {
				body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxCallBytes))
			}
			if _, large := errors.AsType[*http.MaxBytesError](err); large || r.ContentLength > MaxCallBytes {
				http.Error(w, fmt.Sprintf("the call is past the limit of %d MiB; set nodeCacheCapable", MaxCallBytes>>20), http.StatusRequestEntityTooLarge)
				return
			}
			if err == nil {
				body, err = answer(r.Context(), body)
			}
			if err != nil {
				http.Error(w, "not a scheduler's call to "+verb+": "+err.Error(), http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(body) // The scheduler has given up.
		})
	}
}

func decodePod(text json.RawMessage) (*cluster.Pod, error) {
	var object corev1.Pod
	if len(text) == 0 || string(text) == "null" {
		return nil, errors.New("it has no Pod")
	}
	if err := (manifest.Object{Place: "Pod", JSON: text}).Into(&object); err != nil {
		return nil, err
	}
	object.Spec.NodeName = ""
	object.Status.Phase = corev1.PodPending
	return kube.Pod(&object), nil
}

func (e *Extender) screen(pod *cluster.Pod) (*scheduling.Screening, error) {
	if err := manifest.CheckPod(pod.Spec); err != nil {
		return nil, service.Mark(service.ErrInvalid, err)
	}
	return e.scheduling.NewScreening(pod)
}

func (e *Extender) enforcesOn(pod *cluster.Pod) bool {
	return e.Enforce && (e.Namespaces == nil || slices.Contains(e.Namespaces, pod.Namespace))
}

// enforcesAt takes the node's labels from the call, if that has them.
func (e *Extender) enforcesAt(s *scheduling.Screening, node string, given map[string]string) bool {
	if e.Nodes == nil {
		return true
	}
	if known := s.Get(node); given == nil && known != nil {
		given = known.Labels
	}
	return e.Nodes.Matches(labels.Set(given))
}

func (e *Extender) refuses(found *placement.Finding) bool {
	switch found.Verdict {
	case fits:
		return false
	case mayFail:
		return e.RefuseMayFail
	}
	return cmp.Or(found.Verdict == noFit, e.RefuseNoExporter)
}

func (e *Extender) countRefusals(verb string, enforced, shadow int) {
	e.refusals.WithLabelValues(verb, "enforced").Add(float64(enforced))
	e.refusals.WithLabelValues(verb, "shadow").Add(float64(shadow))
}
