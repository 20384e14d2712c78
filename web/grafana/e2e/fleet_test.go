package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	gpu        = "example.com/gpu"
	repository = "../../.."
	objects    = `
apiVersion: headroom.dev/v1
kind: Topology
metadata: {name: default}
spec:
  levels: [{nodeLabel: rack, hops: 2, latency: 2us, bandwidth: 400Gbps}]
`
)

var thisHour = time.Now().Truncate(time.Hour)

type aggregator struct {
	url    string
	ingest headroomv1.IngestServiceClient
	stop   func()
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func serve(t *testing.T, flags ...string) aggregator {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	cmd := exec.Command(repository+"/bin/headroom", "serve", "--http-address", "127.0.0.1:0", "--grpc-address", "127.0.0.1:0",
		"--in-cluster=false", "--data-dir", t.TempDir(), "--stale-after", "10m", "--from", "-")
	cmd.Args = append(cmd.Args, flags...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(objects), log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
			t.Errorf("headroom serve: %v", err)
		}
	})
	t.Cleanup(stop)
	var addresses []string
	eventually(t, func() error {
		text := string(must(os.ReadFile(log.Name())))
		if addresses = regexp.MustCompile(`msg=serving http=(\S+) grpc=(\S+)`).FindStringSubmatch(text); addresses == nil {
			return fmt.Errorf("not serving:\n%s", text)
		}
		return nil
	})
	conn := must(grpc.NewClient("passthrough:///"+addresses[2], grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { conn.Close() })
	return aggregator{"http://" + addresses[1], headroomv1.NewIngestServiceClient(conn), stop}
}

// report sends a state that began at a time, or with the zero time the current one.
func (a aggregator) report(t *testing.T, s *headroomv1.NodeSnapshot, epoch, sequence int64, began time.Time) {
	request := &headroomv1.ReportRequest{Node: s.GetName(), Position: &headroomv1.Position{Epoch: epoch, Sequence: sequence}, Snapshot: s}
	stream := must(a.ingest.Report(t.Context()))
	if !began.IsZero() {
		request.Age, request.Replayed = durationpb.New(time.Since(began)), true
	}
	if err := errors.Join(stream.Send(request), stream.CloseSend()); err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Recv(); err != nil {
		t.Fatal(err)
	}
}

// idle has two NUMA nodes of four CPUs, with two GPUs on the first and one on the second.
func idle(name string, labels map[string]string) *headroomv1.NodeSnapshot {
	const numaBytes, free = 8 << 30, headroomv1.DeviceState_DEVICE_STATE_FREE
	s := &headroomv1.NodeSnapshot{
		Name: name, Labels: labels, Machine: &headroomv1.Machine{OnlineCpus: "0-7", Cores: strings.Split("01234567", "")},
		Cpus: &headroomv1.CpuStates{Reserved: "0", Shared: "1-7"}, SharedPoolCpus: new("0-7"), Scheduling: &headroomv1.Scheduling{},
		Kubelet: &headroomv1.Kubelet{
			Version: "v1.34.3", PodsKnown: true, GrantableCpus: new("1-7"), Allocatable: map[string]string{"cpu": "7", "memory": "16Gi", "pods": "110", gpu: "3"},
			Policy: &headroomv1.KubeletPolicy{
				Source: "file", TopologyManagerPolicy: "single-numa-node", TopologyManagerScope: "container",
				CpuManagerPolicy: "static", MemoryManagerPolicy: "None", ReservedSystemCpus: "0",
			},
		},
	}
	for id := range int32(2) {
		cpus := fmt.Sprintf("%d-%d", 4*id, 4*id+3)
		s.Machine.NumaNodes = append(s.Machine.NumaNodes, &headroomv1.NumaNode{Id: id, Cpus: cpus, MemoryBytes: numaBytes, Distances: []int32{10 + 11*id, 22 - 12*id}})
		s.Machine.Sockets = append(s.Machine.Sockets, &headroomv1.CpuGroup{Id: id, Cpus: cpus})
		s.Memory = append(s.Memory, &headroomv1.MemoryAccount{NumaNode: id, Resource: "memory", TotalBytes: numaBytes, SharedBytes: numaBytes})
	}
	for i := range int32(3) {
		id, numa := fmt.Sprint("gpu", i), []int32{i / 2}
		s.Devices = append(s.Devices, &headroomv1.Device{
			Resource: gpu, Id: id, State: free, NumaNodes: numa, Attributes: map[string]string{"model": "G1"},
			Slots: []*headroomv1.DeviceSlot{{Id: id, State: free, NumaNodes: numa}},
		})
	}
	return s
}

// busy gives a pod one GPU and all that is free of its NUMA node's CPUs, which strands the GPU beside it.
func busy(s *headroomv1.NodeSnapshot) *headroomv1.NodeSnapshot {
	limits := map[string]string{"cpu": "3", "memory": "1Gi", gpu: "1"}
	s.Pods = []*headroomv1.Pod{{
		Namespace: "ml", Name: "train", Uid: "1", QosClass: "Guaranteed", Requests: limits, Limits: limits,
		Containers: []*headroomv1.Container{{
			Name: "main", Kind: headroomv1.ContainerKind_CONTAINER_KIND_APP, Cpus: &headroomv1.CpuStates{Exclusive: "1-3"}, GrantedCpus: "1-3",
			Devices: []*headroomv1.DeviceAllocation{{Resource: gpu, Id: "gpu0", Device: "gpu0", NumaNodes: []int32{0}}},
		}},
	}}
	s.Cpus.Exclusive, s.Cpus.Shared, s.SharedPoolCpus, s.Kubelet.GrantableCpus = "1-3", "4-7", new("0,4-7"), new("4-7")
	s.Devices[0].State = headroomv1.DeviceState_DEVICE_STATE_EXCLUSIVE
	s.Devices[0].Slots[0].State = s.Devices[0].GetState()
	return s
}

// vague is a host without a kubelet that tells little: no distances, no memory accounts, and a CPU and a device in no NUMA node.
func vague(name string) *headroomv1.NodeSnapshot {
	return &headroomv1.NodeSnapshot{
		Name: name, Cpus: &headroomv1.CpuStates{Unknown: "0-2"},
		Machine: &headroomv1.Machine{OnlineCpus: "0-2", Cores: []string{"0", "1", "2"}, NumaNodes: []*headroomv1.NumaNode{{Cpus: "0-1"}}},
		Devices: []*headroomv1.Device{{Resource: "pci/nic", Id: "nic0", State: headroomv1.DeviceState_DEVICE_STATE_UNKNOWN}},
		Sources: []*headroomv1.Source{{Name: "cgroups", State: headroomv1.SourceState_SOURCE_STATE_FAILED}},
	}
}

// populate gives node a seven hours of history. A new epoch makes the time before it a silence.
func (a aggregator) populate(t *testing.T) {
	r1 := map[string]string{"rack": "r1"}
	halfPast := func(hour time.Duration) time.Time { return thisHour.Add(hour*time.Hour + 30*time.Minute) }
	a.report(t, idle("a", r1), 1, 1, halfPast(-6))
	a.report(t, busy(idle("a", r1)), 1, 2, halfPast(-5))
	a.report(t, busy(idle("a", r1)), 2, 1, halfPast(-2))
	a.report(t, busy(idle("a", r1)), 2, 2, time.Time{})
	a.report(t, idle("b", r1), 1, 1, time.Time{})
	a.report(t, vague("c"), 1, 1, time.Time{})
}
