package manifest

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	maxPods       = 100_000
	maxContainers = 128
)

// Check validates a request that came as a message, by the same rules as a request from a file.
func Check(request *headroomv1.PlacementRequest) error {
	return checkRequest(request, "").at("request")
}

// CheckPod is Check for one pod. Its errors begin with "spec".
func CheckPod(pod *headroomv1.PodSpec) error {
	if bad := checkPod(pod, "spec", ""); bad != nil {
		return errors.New(bad.Field + ": " + bad.Problem)
	}
	return nil
}

// checkRequest refuses impossible pods while their place in the file is still known.
func checkRequest(request *headroomv1.PlacementRequest, path string) *Error {
	for i, claim := range request.ResourceClaims {
		at := element(member(path, "resourceClaims"), i)
		if bad := checkResourceClaim(claim, at, at); bad != nil {
			return bad
		}
	}
	if bad := checkGangs(request.Gangs, member(path, "gangs")); bad != nil {
		return bad
	}
	path = member(path, "pods")
	if isEmptyRequest(request) {
		return badField(path, "needs at least one pod or gang")
	}
	for i, pod := range request.Pods {
		podPath := element(path, i)
		if bad := cmp.Or(checkCount(pod.Count, podPath+".count"), checkPod(pod, podPath, "")); bad != nil {
			return bad
		}
	}
	return nil
}

func isEmptyRequest(request *headroomv1.PlacementRequest) bool {
	return len(request.Pods)+len(request.Gangs)+len(request.ResourceClaims) == 0
}

func checkCount(count int32, path string) *Error {
	if count < 0 {
		return badField(path, "%d is negative", count)
	}
	if count > maxPods {
		return badField(path, "%d is past the limit of 100,000 pods", count)
	}
	return nil
}

// checkPod validates a pod at path. resources is the path from a pod or container to its requests and limits,
// which is ".resources" in Kubernetes and nothing in a PlacementRequest.
func checkPod(pod *headroomv1.PodSpec, path, resources string) *Error {
	if len(pod.Containers) == 0 {
		return badField(path+".containers", "needs at least one container")
	}
	if count := len(pod.InitContainers) + len(pod.Containers); count > maxContainers {
		return badField(path+".containers", "%d containers are past the limit of %d in a pod", count, maxContainers)
	}
	named := map[string]bool{}
	for containerPath, c := range containers(pod, path) {
		if c.Name != "" && named[c.Name] {
			return badField(containerPath+".name", "%q names an earlier container too", clip(c.Name))
		}
		named[c.Name] = true
		if bad := checkResources(c.Requests, c.Limits, containerPath+resources); bad != nil {
			return bad
		}
		if bad := checkPorts(c, containerPath); bad != nil {
			return bad
		}
	}
	_, bad := checkAmounts(pod.Overhead, path+".overhead")
	for _, amounts := range []map[string]string{pod.Overhead, pod.Requests, pod.Limits} {
		if slices.ContainsFunc(slices.Collect(maps.Keys(amounts)), amount.IsClass) {
			return badField(path, "only its containers can ask for a class")
		}
	}
	claims := ".claims"
	if resources != "" {
		claims = ".resourceClaims"
	}
	if resources == "" {
		// A manifest's rules are validated under their own field names.
		bad = cmp.Or(bad, checkNetworks(pod.Networks, path+".networks"), checkGPUShare(pod.GpuShare, path+".gpuShare"))
		bad = cmp.Or(bad, checkRuleCounts(pod, path), checkPodRules(pod, path), checkElastic(pod, path+".elastic"))
	}
	return cmp.Or(bad, checkResources(pod.Requests, pod.Limits, path+resources), checkPodClaims(pod.Claims, path+claims))
}

func checkPorts(c *headroomv1.ContainerSpec, path string) *Error {
	for _, port := range c.HostPorts {
		if port.GetPort() < 0 || port.GetPort() > math.MaxUint16 {
			return badField(path, "host port %d is not between 1 and %d", port.GetPort(), math.MaxUint16)
		}
	}
	return nil
}

// containers yields each of a pod's containers with its field path.
func containers(pod *headroomv1.PodSpec, path string) iter.Seq2[string, *headroomv1.ContainerSpec] {
	return func(yield func(string, *headroomv1.ContainerSpec) bool) {
		for i, c := range pod.InitContainers {
			if !yield(element(path+".initContainers", i), c) {
				return
			}
		}
		for i, c := range pod.Containers {
			if !yield(element(path+".containers", i), c) {
				return
			}
		}
	}
}

func checkElastic(pod *headroomv1.PodSpec, path string) *Error {
	elastic := pod.GetElastic()
	count := max(pod.GetCount(), 1)
	switch {
	case elastic == nil:
		return nil
	case pod.GetEveryNode():
		return badField(path, "needs a count")
	case elastic.GetMin() < 0 || elastic.GetMin() > count:
		return badField(path+".min", "%d is not between 0 and the count of %d", elastic.GetMin(), count)
	case elastic.GetMax() != 0 && elastic.GetMax() < count:
		return badField(path+".max", "%d is below the count of %d", elastic.GetMax(), count)
	}
	return cmp.Or(checkCount(elastic.GetMax(), path+".max"), checkCount(elastic.GetStep(), path+".step"))
}
