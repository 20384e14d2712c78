package kube

import (
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/manifest"
)

// maxSkippedKinds bounds the notes on one file.
const maxSkippedKinds = 20

// Load adds the objects of a file to the fleet. The notes count those that it passed over.
func Load(r io.Reader, source string, into *fleet.Fleet) (notes []string, err error) {
	l := loader{into: into, skipped: map[string]int{}, defined: map[string]int{}}
	err = manifest.Decode(r, source, l.add)
	for _, what := range slices.Sorted(maps.Keys(l.skipped)) {
		notes = append(notes, fmt.Sprintf("%s: passed over %d %s", source, l.skipped[what], what))
	}
	return notes, err
}

type loader struct {
	into             *fleet.Fleet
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
		if l.defined[d.Kind]++; l.defined[d.Kind] > fleet.MaxDefinitions {
			return &manifest.Error{Place: o.Place, Problem: fmt.Sprintf("past the limit of %d of its kind", fleet.MaxDefinitions)}
		}
		d.Source = fleet.SourceFile
		l.into.Define(d)
		return nil
	}
	load := map[string]func(manifest.Object) error{
		"Node": l.node, "Pod": l.pod, "ResourceSlice": l.slice, "ResourceClaim": l.claim, "ResourceClaimTemplate": l.template,
	}[o.Kind]
	known, err := o.IsDRA("ResourceSlice", "ResourceClaim", "ResourceClaimTemplate")
	switch core := o.Kind == "Node" || o.Kind == "Pod"; {
	case err != nil:
		return err
	case !known && (!core || o.APIVersion != "v1" && o.APIVersion != ""):
		l.skip(fmt.Sprintf("of kind %.60q in %.60q", o.Kind, o.APIVersion))
		return nil
	case o.Name == "":
		return &manifest.Error{Place: o.Place, Field: "metadata.name", Problem: "missing"}
	}
	return load(o)
}

func problem(o manifest.Object, err error) error {
	if err == nil {
		return nil
	}
	return &manifest.Error{Place: o.Place, Problem: err.Error()}
}

func (l *loader) node(o manifest.Object) error {
	var node corev1.Node
	if err := o.Into(&node); err != nil {
		return err
	}
	if err := fleet.CheckName(node.Name); err != nil {
		return problem(o, fmt.Errorf("metadata.name: %w", err))
	}
	return problem(o, l.into.SetObject(node.Name, nodeObject(&node)))
}

func (l *loader) pod(o manifest.Object) error {
	var pod corev1.Pod
	if err := o.Into(&pod); err != nil {
		return err
	}
	if resident := residentPod(&pod); resident != nil {
		l.into.SetPod(pod.Spec.NodeName, resident)
	} else if pod.Spec.NodeName == "" {
		l.skip("of kind Pod that no node has been given")
	}
	return nil
}

func (l *loader) slice(o manifest.Object) error {
	var object resourcev1.ResourceSlice
	if err := o.Into(&object); err != nil {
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
	if err := o.Into(&object); err != nil {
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
		l.into.SetClaim(fleet.ClaimKey(object.Namespace, object.Name, false), c)
	}
	return problem(o, err)
}

func (l *loader) template(o manifest.Object) error {
	spec, err := manifest.ReadClaim(o)
	if err == nil {
		l.into.SetClaim(fleet.ClaimKey(o.Namespace, o.Name, true), &fleet.Claim{Spec: spec})
	}
	return err
}
