package rules

import (
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/class/allot"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/internal/vgpu"
)

// classLimits is the limits on device plugins' resources that a pod's classes and claims stand for on one node.
// The rules for shared GPUs judge those limits as if the pod had written them.
type classLimits struct {
	// byContainer has the init containers first. It is nil if the pod asks for no class.
	byContainer []amount.Map
	// hasAlternatives is set when other devices of the node could serve a request, so that the pod may not need all limits.
	hasAlternatives bool
}

func classLimitsOn(node *model.Node, pod *workload.PodSet) classLimits {
	var limits classLimits
	if len(pod.Requests) == 0 || len(node.VGPUCards)+len(node.CardAmounts) == 0 {
		return limits
	}
	for range pod.Containers {
		limits.byContainer = append(limits.byContainer, amount.Map{})
	}
	for _, request := range pod.Requests {
		if request.Claim == nil && slices.Contains(pod.PluginOrClass, request.Name) {
			continue // The pod has written this limit itself.
		}
		for i := range request.Choices {
			limits.addChoice(node, pod, request, &request.Choices[i])
		}
	}
	return limits
}

// addChoice adds the limits of one alternative of a request, for each resource that could serve the alternative.
func (l *classLimits) addChoice(node *model.Node, pod *workload.PodSet, request workload.Request, choice *allot.DeviceRequest) {
	matches := matchesByResource(node, choice)
	if len(matches) > 1 || len(request.Choices) > 1 {
		l.hasAlternatives = true
	}
	for resource, items := range matches {
		if items[0].Origin != class.Plugin {
			continue
		}
		thousandths := choice.Amount
		if choice.All {
			thousandths = int64(len(items)) * class.One
		}
		for _, container := range request.Containers {
			addLimits(l.byContainer[container], resource, thousandths)
		}
		// Each of the app containers' requests for a class could lend, so an init container's limits replace its earlier ones.
		for _, loan := range pod.Loans {
			if request.Lends && loan.Name == request.Name {
				ofLoan := amount.Map{}
				addLimits(ofLoan, resource, loan.Amount)
				maps.Copy(l.byContainer[loan.Container], ofLoan)
			}
		}
	}
}

// matchesByResource returns the node's devices that may match a request, whether or not they are free.
func matchesByResource(node *model.Node, choice *allot.DeviceRequest) map[string][]*class.Item {
	matches := map[string][]*class.Item{}
	for i := range node.Devices {
		item := &node.Devices[i]
		if choice.Match(item) >= class.Unsure {
			matches[item.Resource] = append(matches[item.Resource], item)
		}
	}
	return matches
}

// addLimits adds the limits by which a container asks for some thousandths of a resource's devices.
func addLimits(limits amount.Map, resource string, thousandths int64) {
	limits[resource] += (thousandths + class.One - 1) / class.One
	if thousandths < class.One {
		for name, percent := range vgpu.LimitsForShare(resource, thousandths) {
			limits[name] += percent
		}
	}
}

// total returns the most of a resource that the limits of the pod's containers can add up to.
func (l classLimits) total(resource string) (sum int64) {
	for _, limits := range l.byContainer {
		sum += limits[resource]
	}
	return sum
}

// soften turns a rule's refusal into a doubt if other devices could serve the pod.
func (l classLimits) soften(result Result) Result {
	if result.Refusal != nil && l.hasAlternatives {
		return doubted(ClassMayGetFullGPU{})
	}
	return result
}

// ClassMayGetFullGPU means that a class has devices of several resources on a node, and that those which HAMi or Volcano
// shares have no room for the pod.
type ClassMayGetFullGPU struct{}

// DoubtKind implements reason.Doubt.
func (ClassMayGetFullGPU) DoubtKind() reason.DoubtKind { return reason.DoubtNotModelled }
