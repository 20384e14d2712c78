package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/cenkalti/backoff/v5"
	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	manager        = "headroom"

	publishEvery = 250 * time.Millisecond
	// rewriteAfter is how long Headroom waits before it undoes another writer's change, so that the two do not race.
	rewriteAfter = time.Minute
)

type checksum [sha256.Size]byte

// digest is a checksum of the fields that a scheduler reads.
func digest(object *nrtv1.NodeResourceTopology) checksum {
	text, _ := json.Marshal([]any{object.Zones, object.Attributes}) // These types always encode.
	return sha256.Sum256(text)
}

// publication is the state of one node's NodeResourceTopology.
type publication struct {
	// report is the report from which wanted was computed.
	report *model.Report
	// wanted is the digest of the object to publish. It is zero while the report leaves an amount unknown.
	wanted checksum
	// written is the digest of the object that was last written.
	written   checksum
	writtenAt time.Time
}

// update recomputes the wanted digest if the node has a new report.
func (p *publication) update(node *model.Node) {
	if p.report == node.Report {
		return
	}
	p.report = node.Report
	p.wanted = checksum{}
	object := numaTotalsOf(node)
	if object != nil {
		p.wanted = digest(object)
	}
}

// needsWrite reports whether the object must be written, given the digest that the watch last saw.
func (p *publication) needsWrite(inCluster checksum) bool {
	if p.wanted == (checksum{}) {
		return false
	}
	if time.Since(p.writtenAt) < rewriteAfter {
		// The watch may not have delivered the last write yet.
		return p.wanted != p.written
	}
	return p.wanted != inCluster
}

// Publish keeps a NodeResourceTopology for each node that has an exporter, until ctx ends. Watch must be running too.
func (c *Cluster) Publish(ctx context.Context, from *cluster.Cluster, log *slog.Logger) {
	const name = "NodeResourceTopologies to publish"
	health := &healthReporter{state: cluster.WatchState{Kind: name, Optional: true}, into: from, log: log.With("kind", name)}
	retry := &backoff.ExponentialBackOff{InitialInterval: 2 * publishEvery, Multiplier: 2, MaxInterval: maxRetryDelay}
	nodes := map[string]*publication{}
	delay := publishEvery
	for {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		wrote, err := c.publishChanges(ctx, from, nodes)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			topologies := nrtv1.SchemeGroupVersion.WithResource(numaTotalsResource).GroupResource()
			health.reportFault(err, permissionTo(topologies, "create", "patch"))
			delay = retry.NextBackOff()
		case wrote:
			health.reportHealthy("publishing")
			retry.Reset()
			delay = publishEvery
		}
	}
}

var errNoCRD = errors.New("the cluster lacks the CustomResourceDefinition")

// publishChanges writes each object that differs from its node's report, and reports whether it wrote any.
func (c *Cluster) publishChanges(ctx context.Context, from *cluster.Cluster, nodes map[string]*publication) (wrote bool, _ error) {
	now := from.Now()
	if now.Partial != nil {
		return false, nil
	}
	maps.DeleteFunc(nodes, func(name string, _ *publication) bool { return now.Get(name) == nil })
	var firstInvalid error
	for node := range now.From("") {
		hasExporter := node.Generation != 0 && node.Report != nil
		inCluster := node.UID != ""
		publishable := hasExporter && inCluster && !node.StaleAt(now.StaleBefore)
		if !publishable {
			continue
		}
		p := cmp.Or(nodes[node.Name], &publication{})
		nodes[node.Name] = p
		p.update(node)
		stored, _ := c.published.Load(node.Name)
		current, _ := stored.(checksum)
		if !p.needsWrite(current) {
			continue
		}
		err := c.write(ctx, numaTotalsOf(node))
		switch {
		case err == nil:
			p.written = p.wanted
			p.writtenAt = time.Now()
			wrote = true
		case apierrors.IsNotFound(err):
			return wrote, errNoCRD
		case apierrors.IsInvalid(err):
			// One node's invalid object must not hold up the other nodes.
			firstInvalid = cmp.Or(firstInvalid, err)
		default:
			return wrote, err
		}
	}
	return wrote, firstInvalid
}

func (c *Cluster) write(ctx context.Context, object *nrtv1.NodeResourceTopology) error {
	text, _ := json.Marshal(object) // These types always encode.
	return c.rest.Patch(types.ApplyPatchType).AbsPath("/apis", object.APIVersion, numaTotalsResource, object.Name).
		Param("fieldManager", manager).Param("force", "true").Body(text).Timeout(requestTimeout).Do(ctx).Error()
}
