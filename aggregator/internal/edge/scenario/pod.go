package scenario

import (
	"fmt"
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
type PodBuilder struct {
	spec *headroomv1.PodSpec
	// The other fields are for a pod that exists.
	fate          model.Fate
	startedAt     int64
	nominatedNode string
	workload      string
	template      model.TemplateDigest
}

// Pod describes a Guaranteed pod in the namespace "default", with one container, 1 CPU and 1 GiB of memory.
func Pod(name string) PodBuilder {
	return PodBuilder{spec: sample.Pod{Namespace: "default", Name: name, CPUs: 1, MemoryGiB: 1}.Spec()}
}

// CPUs sets the container's CPUs.
func (b PodBuilder) CPUs(count int) PodBuilder { return b.Limit(amount.CPU, strconv.Itoa(count)) }

// GPUs sets the container's GPUs.
func (b PodBuilder) GPUs(count int) PodBuilder { return b.Limit(sample.GPU, strconv.Itoa(count)) }

// Limit sets the container's limit of a resource, which is also its request.
func (b PodBuilder) Limit(resource, quantity string) PodBuilder {
	b.spec = proto.CloneOf(b.spec)
	b.spec.Containers[0].Limits[resource] = quantity
	return b
}

// HostPort adds a host port to the container. The address and the protocol may be empty.
func (b PodBuilder) HostPort(address string, port int32, protocol string) PodBuilder {
	b.spec = proto.CloneOf(b.spec)
	container := b.spec.Containers[0]
	container.HostPorts = append(container.HostPorts, &headroomv1.HostPort{Ip: address, Port: port, Protocol: protocol})
	return b
}

// Count sets how many such pods are asked for.
func (b PodBuilder) Count(count int) PodBuilder { return b.With(fmt.Sprint("count: ", count)) }

// Label sets a label.
func (b PodBuilder) Label(key, value string) PodBuilder {
	return b.With(fmt.Sprintf("labels {key: %q value: %q}", key, value))
}

// Namespace sets the namespace.
func (b PodBuilder) Namespace(name string) PodBuilder {
	return b.With(fmt.Sprintf("namespace: %q", name))
}

// Priority sets the priority of a pod that the API server has admitted already.
func (b PodBuilder) Priority(priority int) PodBuilder {
	return b.With(fmt.Sprint("created: true priority: ", priority))
}

// Joins adds a term of required pod affinity.
func (b PodBuilder) Joins(selector, topologyKey string) PodBuilder {
	return b.With(fmt.Sprintf("affinity {label_selector: %q topology_key: %q}", selector, topologyKey))
}

// Avoids adds a term of required pod anti-affinity.
func (b PodBuilder) Avoids(selector, topologyKey string) PodBuilder {
	return b.With(fmt.Sprintf("anti_affinity {label_selector: %q topology_key: %q}", selector, topologyKey))
}

// Spreads adds a spread constraint with a maxSkew of 1 and DoNotSchedule.
func (b PodBuilder) Spreads(selector, topologyKey string) PodBuilder {
	return b.With(fmt.Sprintf("spread {label_selector: %q topology_key: %q max_skew: 1}", selector, topologyKey))
}

// Mounts adds a volume that names a PersistentVolumeClaim.
func (b PodBuilder) Mounts(claim string) PodBuilder {
	return b.With(fmt.Sprintf("volumes {name: %q claim_name: %q}", claim, claim))
}

// Ephemeral adds a generic ephemeral volume, which gives each replica a ReadWriteOnce claim of its own.
func (b PodBuilder) Ephemeral(name, class string, gibibytes int64) PodBuilder {
	const volume = `volumes {name: %q template {storage_class: %q access_modes: "ReadWriteOnce" bytes: %d}}`
	return b.With(fmt.Sprintf(volume, name, class, gibibytes<<30))
}

// Terminating marks a running pod as being deleted.
func (b PodBuilder) Terminating() PodBuilder {
	b.fate = model.Terminating
	return b
}

// StartedAt sets when a running pod started, in Unix seconds.
func (b PodBuilder) StartedAt(seconds int64) PodBuilder {
	b.startedAt = seconds
	return b
}

// Nominated sets the node that the scheduler keeps for a waiting pod.
func (b PodBuilder) Nominated(node string) PodBuilder {
	b.nominatedNode = node
	return b
}

// OwnedBy gives a running pod its workload, as KIND/NAME, and the digest of the template that it was made from.
func (b PodBuilder) OwnedBy(workload string, template model.TemplateDigest) PodBuilder {
	b.workload = workload
	b.template = template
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
	pod.Fate = b.fate
	pod.StartedAt = b.startedAt
	pod.NominatedNode = b.nominatedNode
	pod.Workload = b.workload
	pod.TemplateDigest = b.template
	pod.Disruption.Known = true
	check(pod.SetRules(b.Spec()))
	return pod
}
