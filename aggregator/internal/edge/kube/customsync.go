package kube

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/classes"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/definitions"
)

const (
	// syncEvery is the time between two comparisons of the custom resources with the stored definitions.
	syncEvery = 500 * time.Millisecond
	// recountEvery limits how often a change of availability is written to a status.
	recountEvery = 10 * time.Second
)

// CustomResourceSync keeps the stored definitions in step with the cluster's custom resources, and writes their status.
type CustomResourceSync struct {
	Client      *Cluster
	Cluster     *cluster.Cluster
	Definitions *definitions.Service
	Classes     *classes.Service
	// Leading reports whether this replica leads. Only the leader writes.
	Leading func() bool
	Log     *slog.Logger

	countedAt time.Time
}

// Run returns when ctx ends. Client.Watch must be running too.
func (s *CustomResourceSync) Run(ctx context.Context) {
	const name = "status of custom resources"
	health := &healthReporter{state: cluster.WatchState{Kind: name, Optional: true}, into: s.Cluster, log: s.Log.With("kind", name)}
	delay := syncEvery
	for {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		delay = syncEvery

		// The kinds are read first, so that a kind which counts as followed has all of its objects in the list.
		followed := s.followedKinds()
		resources := s.Client.customResources.list()
		s.Cluster.Fleet.SetWantedDefinitions(model.SourceCRD, validDefinitions(resources))
		if !s.Leading() {
			continue
		}

		errStore := s.store(ctx, resources, followed)
		err := s.writeStatuses(ctx, resources, errStore)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			statuses := schema.GroupResource{Group: headroomVersion.Group, Resource: strings.Join(headroomStatusResources(), ", ")}
			health.reportFault(err, permissionTo(statuses, "patch"))
			delay = maxRetryDelay
		case health.state.Fault != "":
			health.reportHealthy("writing")
		}
	}
}

// followedKinds returns the kinds of which the watch has every object now.
func (s *CustomResourceSync) followedKinds() (kinds []string) {
	states := s.Cluster.WatchStates()
	for kind := range headroomResources {
		isCurrent := func(state cluster.WatchState) bool {
			return state.Kind == headroomWatchName(kind) && state.Synced && state.Fault == ""
		}
		if slices.ContainsFunc(states, isCurrent) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func validDefinitions(resources []customResource) (list []*model.Definition) {
	for _, resource := range resources {
		if resource.invalid == nil {
			list = append(list, resource.definition)
		}
	}
	return list
}

func (s *CustomResourceSync) storedByRef() map[model.Ref]*model.Definition {
	stored := map[model.Ref]*model.Definition{}
	for _, d := range s.Cluster.Fleet.StoredDefinitions() {
		stored[d.Ref] = d
	}
	return stored
}

// store stores each valid resource that is new or has changed, and deletes the definitions whose resources are gone.
// A resource that has become invalid keeps its last valid revision. Only the followed kinds change.
func (s *CustomResourceSync) store(ctx context.Context, resources []customResource, followed []string) error {
	stored := s.storedByRef()
	var changed []*model.Definition
	for _, resource := range resources {
		old := stored[resource.ref]
		delete(stored, resource.ref)
		if resource.invalid != nil || !slices.Contains(followed, resource.ref.Kind) {
			continue
		}
		if old == nil || old.Source == model.SourceCRD && !bytes.Equal(old.Manifest, resource.definition.Manifest) {
			changed = append(changed, resource.definition)
		}
	}

	var removed []model.Ref
	for ref, d := range stored {
		if d.Source == model.SourceCRD && slices.Contains(followed, ref.Kind) {
			removed = append(removed, ref)
		}
	}
	if len(changed)+len(removed) == 0 {
		return nil
	}
	_, err := s.Definitions.Sync(ctx, model.SourceCRD, changed, removed)
	return err
}
