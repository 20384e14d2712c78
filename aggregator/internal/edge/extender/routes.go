package extender

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
)

// Prefix is the path of the scheduler's urlPrefix.
const Prefix = "/v1/extender/"

// MaxCallBytes is far past the limit for other requests, since without nodeCacheCapable a call has every Node in it.
const MaxCallBytes = 128 << 20

// Register adds the routes and the metrics.
func (e *Extender) Register(mux *http.ServeMux, registry prometheus.Registerer) {
	e.metrics.register(registry)
	e.addRoute(mux, "filter", e.filter)
	e.addRoute(mux, "prioritize", e.prioritize)
	e.addRoute(mux, "preempt", e.preempt)
	e.addRoute(mux, "bind", e.bind)
}

// addRoute serves one verb. answer takes the JSON of a call, and returns the JSON of the reply.
func (e *Extender) addRoute(mux *http.ServeMux, verb string, answer func(context.Context, []byte) ([]byte, error)) {
	mux.HandleFunc("POST "+Prefix+verb, func(w http.ResponseWriter, r *http.Request) {
		timer := prometheus.NewTimer(e.metrics.callDuration.WithLabelValues(verb))
		defer timer.ObserveDuration()

		body, err := readBody(w, r)
		_, tooLarge := errors.AsType[*http.MaxBytesError](err)
		if tooLarge {
			text := fmt.Sprintf("the call is past the limit of %d MiB; set nodeCacheCapable", MaxCallBytes>>20)
			http.Error(w, text, http.StatusRequestEntityTooLarge)
			return
		}
		var reply []byte
		if err == nil {
			reply, err = answer(r.Context(), body)
		}
		if err != nil {
			http.Error(w, "not a scheduler's call to "+verb+": "+err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply) // A write fails only if the scheduler has given up on the call.
	})
}

// readBody refuses a body whose declared length is past the limit, without reading that body.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > MaxCallBytes {
		return nil, &http.MaxBytesError{Limit: MaxCallBytes}
	}
	return io.ReadAll(http.MaxBytesReader(w, r.Body, MaxCallBytes))
}
