package kube

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

// healthReporter tells the service and the log when the calls for one kind fail, and when they work again.
type healthReporter struct {
	state cluster.WatchState
	into  *cluster.Cluster
	log   *slog.Logger
	// lastLogged is the last activity or fix that was logged, so that retries do not repeat it.
	lastLogged string
}

func (h *healthReporter) reportHealthy(activity string) {
	if h.lastLogged == activity {
		return
	}
	h.lastLogged = activity
	h.state.Synced = true
	h.state.Fault = ""
	h.state.Fix = ""
	h.log.Info(activity)
	h.into.SetWatchState(h.state)
}

// reportFault reports a failed call. needed is what RBAC must allow for that call.
func (h *healthReporter) reportFault(err error, needed permission) {
	if h.state.Fault == "" {
		h.state.Since = time.Now()
	}
	h.state.Fault, h.state.Fix = describeError(err, needed)
	// The fixes are compared because an error's text can differ on each retry, for example by a port number.
	if h.lastLogged != h.state.Fix {
		h.lastLogged = h.state.Fix
		h.log.Error("the Kubernetes API fails; trying again", "error", h.state.Fault, "fix", h.state.Fix)
	}
	h.into.SetWatchState(h.state)
}

// describeError says what went wrong with a call and how to fix it. needed is what RBAC must allow for that call.
func describeError(err error, needed permission) (fault, fix string) {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("RBAC forbids it: %v", err), needed.fix()
	case errors.Is(err, errNoCRD):
		return err.Error(), "install that of noderesourcetopology-api"
	case apierrors.IsUnauthorized(err):
		return "the API server refuses the credentials", "renew the kubeconfig's, or the service account's token"
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
		return fmt.Sprintf("the watch has expired: %v", err), "wait while all are listed again"
	case answered:
		return fmt.Sprintf("the API server answers with an error: %v", err), "see the API server's log"
	}
	return fmt.Sprintf("the API server is out of reach: %v", err), "check that it runs, and the kubeconfig's address and CA"
}
