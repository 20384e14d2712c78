package scenario

import (
	"strconv"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// PodBuilder describes one pod. Each method returns a changed copy.
type PodBuilder struct{ spec *headroomv1.PodSpec }

// Pod describes a Guaranteed pod in the namespace "default", with one container, 1 CPU and 1 GiB of memory.
func Pod(name string) PodBuilder {
	return PodBuilder{spec: sample.Pod{Namespace: "default", Name: name, CPUs: 1, MemoryGiB: 1}.Spec()}
}

// CPUs sets the container's CPUs.
func (b PodBuilder) CPUs(count int) PodBuilder { return b.limit(amount.CPU, count) }

// GPUs sets the container's GPUs.
func (b PodBuilder) GPUs(count int) PodBuilder { return b.limit(sample.GPU, count) }

func (b PodBuilder) limit(resource string, count int) PodBuilder {
	b.spec = proto.CloneOf(b.spec)
	b.spec.Containers[0].Limits[resource] = strconv.Itoa(count)
	return b
}

// HostPort adds a host port to the container. The address and the protocol may be empty.
func (b PodBuilder) HostPort(address string, port int32, protocol string) PodBuilder {
	b.spec = proto.CloneOf(b.spec)
	container := b.spec.Containers[0]
	container.HostPorts = append(container.HostPorts, &headroomv1.HostPort{Ip: address, Port: port, Protocol: protocol})
	return b
}

// With adds fields of a PodSpec, written in protobuf's text format.
func (b PodBuilder) With(fields string) PodBuilder {
	added := &headroomv1.PodSpec{}
	check(prototext.Unmarshal([]byte(fields), added))
	b.spec = proto.CloneOf(b.spec)
	proto.Merge(b.spec, added)
	return b
}

// Message returns the pod as a request has it.
func (b PodBuilder) Message() *headroomv1.PodSpec { return proto.CloneOf(b.spec) }

// Spec returns the pod as the model has it.
func (b PodBuilder) Spec() *model.PodSpec { return podspec.Parse(b.Message()) }

// PodSet returns the pod as rules see it.
func (b PodBuilder) PodSet() *workload.PodSet {
	pod, err := workload.New(b.Spec())
	check(err)
	return pod
}

// Bound returns the pod as it is once it runs on a node.
func (b PodBuilder) Bound() *model.Pod {
	pod := workload.NewPod(b.spec.GetNamespace()+"/"+b.spec.GetName(), b.Spec())
	pod.UID = "uid-" + b.spec.GetName()
	pod.Pending = false
	check(pod.SetRules(b.Spec()))
	return pod
}
