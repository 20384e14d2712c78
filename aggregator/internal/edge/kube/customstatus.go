package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/headroom/headroom/aggregator/internal/decision/availability"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// headroomStatus is the status of a custom resource of Headroom's. The chart's CRDs describe each field.
type headroomStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Revision   int64              `json:"revision,omitempty"`
	// Availability is that of a ResourceClass.
	Availability *availabilityStatus `json:"availability,omitempty"`
	// Resources and Summary are those of a ResourcePool.
	Resources []availabilityStatus `json:"resources,omitempty"`
	Summary   string               `json:"summary,omitempty"`
	// Nodes is that of a Topology.
	Nodes *int `json:"nodes,omitempty"`
}

type availabilityStatus struct {
	Name    string  `json:"name,omitempty"`
	Total   float64 `json:"total"`
	Free    float64 `json:"free"`
	Usable  float64 `json:"usable"`
	Unknown float64 `json:"unknown"`
}

const readyCondition = "Ready"

func headroomStatusResources() (names []string) {
	for _, resource := range slices.Sorted(maps.Values(headroomResources)) {
		names = append(names, resource+"/status")
	}
	return names
}

// writeStatuses writes each status that differs from the cluster's. errStore is why changed resources could not be stored.
func (s *CustomResourceSync) writeStatuses(ctx context.Context, resources []customResource, errStore error) error {
	stored := s.storedByRef()
	statuses := make([]headroomStatus, len(resources))
	mustCount := time.Since(s.countedAt) >= recountEvery
	for i, resource := range resources {
		statuses[i] = statusOf(resource, stored[resource.ref], errStore)
		isNewState := statuses[i].Revision != resource.status.Revision || !reflect.DeepEqual(statuses[i].Conditions, resource.status.Conditions)
		mustCount = mustCount || isNewState
	}
	if !mustCount || len(resources) == 0 {
		return nil
	}

	s.countedAt = time.Now()
	// While the fleet is not known there are no counts, and so the statuses have none.
	counted, errCount := s.Classes.List(ctx, availability.Companion{})
	for i, resource := range resources {
		if statuses[i].Revision > 0 && errCount == nil {
			s.addCounts(&statuses[i], stored[resource.ref], counted)
		}
		if reflect.DeepEqual(statuses[i], resource.status) {
			continue
		}
		err := s.Client.writeStatus(ctx, resource.ref, statuses[i])
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// statusOf returns a resource's status without its counts. stored is the stored definition of its name, or nil.
func statusOf(resource customResource, stored *model.Definition, errStore error) headroomStatus {
	status := headroomStatus{Conditions: slices.Clone(resource.status.Conditions)}
	if stored != nil && stored.Source == model.SourceCRD {
		status.Revision = stored.Revision
	}

	ready := metav1.Condition{Type: readyCondition, Status: metav1.ConditionFalse, ObservedGeneration: resource.generation}
	switch {
	case resource.invalid != nil:
		ready.Reason = "Invalid"
		ready.Message = strings.TrimPrefix(resource.invalid.Error(), resource.ref.String()+": ")
	case stored != nil && stored.Source != model.SourceCRD:
		clash := model.DefinitionClash{Ref: resource.ref, Source: model.SourceCRD, StoredSource: stored.Source}
		ready.Reason = "NameTaken"
		ready.Message = wording.DefinitionClash(clash) + "; " + wording.DefinitionClashFix(clash)
	case stored == nil || !bytes.Equal(stored.Manifest, resource.definition.Manifest):
		ready.Reason = "NotStored"
		ready.Message = cmp.Or(errStore, errors.New("the aggregator has yet to store it")).Error()
	default:
		ready.Status = metav1.ConditionTrue
		ready.Reason = "InForce"
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status
}

func (s *CustomResourceSync) addCounts(status *headroomStatus, d *model.Definition, counted []*availability.Class) {
	switch {
	case d.Class != nil:
		status.Availability = findAvailability(counted, d.Kind, d.Name)
	case d.Topology != nil:
		tree := s.Cluster.Fleet.Snapshot().Topologies.Tree(d.Topology)
		status.Nodes = new(len(tree.Nodes()))
	case d.Pool != nil:
		addPoolCounts(status, d.Pool, counted)
	}
}

func addPoolCounts(status *headroomStatus, pool class.Inventory, counted []*availability.Class) {
	names := sets.New[string]()
	for _, item := range pool {
		names.Insert(item.Resource)
	}

	var summaries []string
	for _, name := range sets.List(names) {
		found := findAvailability(counted, class.Resource, name)
		if found == nil {
			continue
		}
		found.Name = name
		status.Resources = append(status.Resources, *found)
		summaries = append(summaries, fmt.Sprintf("%s %.15g/%.15g", name, found.Free, found.Total))
	}
	status.Summary = strings.Join(summaries, ", ")
}

func findAvailability(counted []*availability.Class, kind, name string) *availabilityStatus {
	i := slices.IndexFunc(counted, func(c *availability.Class) bool { return c.Kind == kind && c.Name == name })
	if i < 0 {
		return nil
	}
	const thousandths = 1000
	counts := counted[i].Counts
	return &availabilityStatus{
		Total:   counts.Total / thousandths,
		Free:    counts.Free / thousandths,
		Usable:  counts.Usable / thousandths,
		Unknown: counts.Unknown / thousandths,
	}
}

func (c *Cluster) writeStatus(ctx context.Context, ref model.Ref, status headroomStatus) error {
	text, _ := json.Marshal([]map[string]any{{"op": "add", "path": "/status", "value": status}}) // These types always encode.
	return c.rest.Patch(types.JSONPatchType).AbsPath("/apis", headroomVersion.String(), headroomResources[ref.Kind], ref.Name, "status").
		Param("fieldManager", manager).Body(text).Timeout(requestTimeout).Do(ctx).Error()
}
