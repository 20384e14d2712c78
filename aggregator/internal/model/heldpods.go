package model

import (
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

// HeldPod is a pod that has not reached its node yet, and that a hold keeps room for.
type HeldPod struct {
	Place
	// Grants has what each container would get. It is nil when the kubelet's decision cannot be predicted.
	Grants []kubelet.Grant
}

// HeldPods returns the node's held pods, with what the kubelet would grant them if they arrived now, in order.
func (n *Node) HeldPods() []HeldPod {
	if len(n.Places) == 0 {
		return nil
	}
	unheld := n.WithoutPlaces(func(Place) bool { return true })
	states := kubelet.NewPossibleStates(unheld.Kubelet, unheld.Setting, kubelet.Alignment{})
	var pods []HeldPod
	for i, place := range n.Places {
		if place.DoneBy != "" || n.Takers[i] != nil {
			continue
		}
		decision := states.Admit(place.Member().Pod.Shape, kubelet.Options{MorePodsFollow: true})
		if decision.Grants != nil {
			states = decision.Next
		}
		pods = append(pods, HeldPod{Place: place, Grants: decision.Grants})
	}
	return pods
}
