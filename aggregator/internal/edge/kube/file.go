package kube

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	nrtv1 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxSkippedKinds bounds the notes on one file.
const maxSkippedKinds = 20

// Files loads the objects of files into one service. It is safe for concurrent use.
type Files struct {
	into   *cluster.Cluster
	mu     sync.Mutex
	loaded map[objectKey]loadedObject
}

// NewFiles returns a Files that has loaded no file yet.
func NewFiles(into *cluster.Cluster) *Files {
	return &Files{into: into, loaded: map[objectKey]loadedObject{}}
}

// Load adds the objects of a file to the fleet. The notes count those that it passed over.
func (f *Files) Load(r io.Reader, source string) (notes []string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := loader{
		into:    f.into.Fleet.Batch(),
		service: f.into,
		file:    &loadedFile{source},
		loaded:  f.loaded,
		skipped: map[string]int{},
		defined: map[string]int{},
	}
	defer l.into.Publish()
	err = manifest.Decode(r, source, l.add)
	for _, what := range slices.Sorted(maps.Keys(l.skipped)) {
		notes = append(notes, fmt.Sprintf("%s: passed over %d %s", source, l.skipped[what], what))
	}
	return notes, err
}

type loader struct {
	into             cache.Writer
	service          *cluster.Cluster
	file             *loadedFile
	loaded           map[objectKey]loadedObject
	skipped, defined map[string]int
}

func (l *loader) skip(what string) {
	if l.skipped[what] == 0 && len(l.skipped) >= maxSkippedKinds {
		what = "of other kinds"
	}
	l.skipped[what]++
}

func (l *loader) add(o manifest.Object) error {
	if d, err := o.Definition(); err != nil {
		return err
	} else if d != nil {
		l.defined[d.Kind]++
		if l.defined[d.Kind] > model.MaxDefinitions {
			return &manifest.Error{Place: o.Place, Problem: fmt.Sprintf("past the limit of %d of its kind", model.MaxDefinitions)}
		}
		latest, err := l.isLatest(manifest.Object{
			Kind:            d.Kind,
			Name:            d.Name,
			ResourceVersion: o.ResourceVersion,
			Place:           o.Place,
		}, d.Manifest)
		if latest {
			d.Source = model.SourceFile
			l.into.Define(d)
		}
		return err
	}
	if rule := o.NamespaceRule(); rule != "" {
		l.into.AddNamespaceRule(cmp.Or(o.Namespace, corev1.NamespaceDefault), rule)
		return nil
	}
	known, err := o.IsDRA("ResourceSlice", "ResourceClaim", "ResourceClaimTemplate")
	switch group, _, _ := strings.Cut(o.APIVersion, "/"); o.Kind {
	case "Node", "Pod":
		known = o.APIVersion == "v1" || o.APIVersion == ""
	case "NodeResourceTopology":
		known = group == nrtv1.SchemeGroupVersion.Group
	case taintRuleKind:
		known = group == resourcev1.GroupName
	case "PodDisruptionBudget":
		known = o.APIVersion == policyv1.SchemeGroupVersion.String()
	case manifest.NodeStateKind:
		return l.nodeState(o)
	}
	switch {
	case err != nil:
		return err
	case !known:
		l.skip(fmt.Sprintf("of kind %.60q in %.60q", o.Kind, o.APIVersion))
		return nil
	case o.Name == "":
		return &manifest.Error{Place: o.Place, Field: "metadata.name", Problem: "missing"}
	}
	return map[string]func(manifest.Object) error{
		"Node": l.node, "Pod": l.pod, "NodeResourceTopology": l.numaTotals, "PodDisruptionBudget": l.budget,
		"ResourceSlice": l.slice, "ResourceClaim": l.claim, "ResourceClaimTemplate": l.template, taintRuleKind: l.taintRule,
	}[o.Kind](o)
}

func problem(o manifest.Object, err error) error {
	if err == nil {
		return nil
	}
	return &manifest.Error{Place: o.Place, Problem: err.Error()}
}

func (l *loader) node(o manifest.Object) error {
	var node corev1.Node
	if latest, err := l.decode(o, &node); !latest {
		return err
	}
	if err := model.CheckName(node.Name); err != nil {
		return problem(o, fmt.Errorf("metadata.name: %w", err))
	}
	return problem(o, l.into.SetObject(node.Name, nodeObject(&node)))
}

func (l *loader) pod(o manifest.Object) error {
	var pod corev1.Pod
	if latest, err := l.decode(o, &pod); !latest {
		return err
	}
	l.service.SetPod(l.into, Pod(&pod))
	return nil
}

func (l *loader) budget(o manifest.Object) error {
	var object policyv1.PodDisruptionBudget
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	b, err := budget(&object)
	l.service.SetBudget(cmp.Or(object.Namespace, "default"), object.Name, b)
	return problem(o, err)
}

func (l *loader) numaTotals(o manifest.Object) error {
	var object nrtv1.NodeResourceTopology
	unusable := o.Into(&object)
	var totals *model.NUMATotals
	if unusable == nil {
		if latest, err := l.isLatestObject(o, &object); !latest {
			return err
		}
		totals, unusable = numaTotals(&object)
	}
	if unusable != nil {
		// Other projects' agents write these objects in their own ways. The node is still judged on its totals.
		l.skip(fmt.Sprintf("of kind NodeResourceTopology that cannot be used (%v)", unusable))
		totals = nil
	}
	return problem(o, l.into.SetNUMATotals(o.Name, totals))
}

func (l *loader) taintRule(o manifest.Object) error {
	var object deviceTaintRule
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	l.into.SetTaintRule(object.Name, taintRule(&object))
	return nil
}

func (l *loader) nodeState(o manifest.Object) error {
	state := &headroomv1.NodeState{}
	if err := o.IntoOwn("spec", state); err != nil {
		return err
	}
	state.Name = cmp.Or(state.GetName(), o.Name)
	if latest, err := l.isLatest(manifest.Object{Kind: "Node", Name: state.GetName(), Place: o.Place}, o.JSON); !latest {
		return err
	}
	if err := restore(state, l.into); err != nil {
		return problem(o, fmt.Errorf("spec.%w", err))
	}
	return nil
}

func (l *loader) slice(o manifest.Object) error {
	var object resourcev1.ResourceSlice
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	s, err := slice(&object)
	if err == nil {
		l.into.SetSlice(object.Name, s)
	}
	return problem(o, err)
}

func (l *loader) claim(o manifest.Object) error {
	var object resourcev1.ResourceClaim
	if latest, err := l.decode(o, &object); !latest {
		return err
	}
	// What is allocated is inventory whatever it once asked for.
	if object.Status.Allocation == nil {
		if _, err := manifest.ReadClaim(o); err != nil {
			return err
		}
	}
	c, err := claim(&object)
	if err == nil {
		l.into.SetClaim(model.ClaimKey(object.Namespace, object.Name, false), c)
	}
	return problem(o, err)
}

func (l *loader) template(o manifest.Object) error {
	if latest, err := l.decode(o, &resourcev1.ResourceClaimTemplate{}); !latest {
		return err
	}
	spec, err := manifest.ReadClaim(o)
	if err == nil {
		l.into.SetClaim(model.ClaimKey(o.Namespace, o.Name, true), &model.Claim{Spec: spec})
	}
	return err
}
