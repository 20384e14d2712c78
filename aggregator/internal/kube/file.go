package kube

import (
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/fleet"
	"github.com/headroom/headroom/aggregator/internal/manifest"
)

// maxSkippedKinds bounds the notes on one file.
const maxSkippedKinds = 20

// Load adds the Nodes and Pods of a file to the fleet. The notes count the
// objects that it passed over.
func Load(r io.Reader, source string, into *fleet.Fleet) (notes []string, err error) {
	skipped := map[string]int{}
	skip := func(what string) {
		if skipped[what] == 0 && len(skipped) >= maxSkippedKinds {
			what = "of other kinds"
		}
		skipped[what]++
	}
	err = manifest.Decode(r, source, func(o manifest.Object) error {
		switch {
		case o.Kind != "Node" && o.Kind != "Pod" || o.APIVersion != "v1" && o.APIVersion != "":
			skip(fmt.Sprintf("of kind %.60q in %.60q", o.Kind, o.APIVersion))
			return nil
		case o.Name == "":
			return &manifest.Error{Place: o.Place, Field: "metadata.name", Problem: "missing"}
		case o.Kind == "Node":
			return loadNode(o, into)
		}
		var pod corev1.Pod
		if err := o.Into(&pod); err != nil {
			return err
		}
		if resident := residentPod(&pod); resident != nil {
			into.SetPod(pod.Spec.NodeName, resident)
		} else if pod.Spec.NodeName == "" {
			skip("of kind Pod that no node has been given")
		}
		return nil
	})
	for _, what := range slices.Sorted(maps.Keys(skipped)) {
		notes = append(notes, fmt.Sprintf("%s: passed over %d %s", source, skipped[what], what))
	}
	return notes, err
}

func loadNode(o manifest.Object, into *fleet.Fleet) error {
	var node corev1.Node
	if err := o.Into(&node); err != nil {
		return err
	}
	if err := fleet.CheckName(node.Name); err != nil {
		return &manifest.Error{Place: o.Place, Field: "metadata.name", Problem: err.Error()}
	}
	if err := into.SetObject(node.Name, nodeObject(&node)); err != nil {
		return &manifest.Error{Place: o.Place, Problem: err.Error()}
	}
	return nil
}
