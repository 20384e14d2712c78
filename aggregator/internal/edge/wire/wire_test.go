package wire

import (
	"bytes"
	"cmp"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/headroom/headroom/internal/seeded"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// field encodes one that has a length.
func field(m proto.Message, name protoreflect.Name, value []byte) []byte {
	tag := protowire.AppendTag(nil, m.ProtoReflect().Descriptor().Fields().ByName(name).Number(), protowire.BytesType)
	return protowire.AppendBytes(tag, value)
}

func wantRefusal(t *testing.T, data []byte, into proto.Message, limits Limits, want string) {
	t.Helper()
	if err := Decode(data, into, limits); err == nil || !strings.Contains(err.Error(), want) || proto.Size(into) > uncheckedBytes {
		t.Errorf("got %v with %d bytes decoded, want %q", err, proto.Size(into), want)
	}
}

func TestListsCountHoweverTheyAreEncoded(t *testing.T) {
	const most = 40_000
	report := &headroomv1.ReportRequest{}
	snapshot := &headroomv1.NodeSnapshot{}
	numa := &headroomv1.NumaNode{}
	limits := Limits{"headroom.v1.NodeSnapshot.pods": {most, "pods"}, "headroom.v1.NumaNode.distances": {most, "distances"}}
	pod := field(snapshot, "pods", nil)
	wide := []byte{0xac, 0x02}
	for name, c := range map[string]struct {
		into   proto.Message
		encode func(int) []byte
	}{
		"in a row":          {snapshot, func(n int) []byte { return bytes.Repeat(pod, n) }},
		"between others":    {snapshot, func(n int) []byte { return bytes.Repeat(slices.Concat(pod, field(snapshot, "split_cores", nil)), n) }},
		"in merged parents": {report, func(n int) []byte { return bytes.Repeat(field(report, "snapshot", pod), n) }},
		"packed":            {numa, func(n int) []byte { return field(numa, "distances", bytes.Repeat(wide, n)) }},
		"packed, in pieces": {numa, func(n int) []byte {
			return slices.Concat(field(numa, "distances", wide), field(numa, "distances", bytes.Repeat(wide, n-1)))
		}},
		"numbers, not packed": {numa, func(n int) []byte {
			return bytes.Repeat(append(protowire.AppendTag(nil, 5, protowire.VarintType), wide...), n)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if err := Decode(c.encode(most), c.into.ProtoReflect().New().Interface(), limits); err != nil {
				t.Error(err)
			}
			wantRefusal(t, c.encode(most+1), c.into.ProtoReflect().New().Interface(), limits, "past the limit of 40000")
		})
	}
}

func TestWhatWouldSwellIsRefusedUndecoded(t *testing.T) {
	pod := &headroomv1.Pod{}
	numa := &headroomv1.NumaNode{}
	wantRefusal(t, bytes.Repeat(field(pod, "containers", nil), 1<<20), pod, nil, "limit of 160 MiB")
	wantRefusal(t, bytes.Repeat(field(pod, "containers", field(&headroomv1.Container{}, "cpus", nil)), 1<<19), pod, nil, "limit of 160 MiB")
	wantRefusal(t, field(numa, "distances", make([]byte, 20<<20)), numa, nil, "limit of 160 MiB")
	wantRefusal(t, bytes.Repeat(field(numa, "distances", []byte{1}), 20_000), numa, nil, "limit of 160 MiB")
}

func TestWeightIsNoLessThanWhatIsKept(t *testing.T) {
	s := &headroomv1.NodeSnapshot{}
	for range 20_000 {
		s.Pods = append(s.Pods, &headroomv1.Pod{Containers: []*headroomv1.Container{{Cpus: &headroomv1.CpuStates{}}}, Memory: []*headroomv1.MemoryBlock{{NumaNodes: []int32{0, 1}}}})
	}
	data, _ := proto.Marshal(s)
	var weighed sizeEstimator
	var before, after runtime.MemStats
	decoded := &headroomv1.NodeSnapshot{}
	runtime.ReadMemStats(&before)
	err := proto.Unmarshal(data, decoded)
	runtime.ReadMemStats(&after)
	err = cmp.Or(err, weighed.addMessage(data, s.ProtoReflect().Descriptor(), 1, new(int)))
	if err != nil || uint64(weighed.decodedBytes) < after.TotalAlloc-before.TotalAlloc {
		t.Errorf("weighed %d bytes and took %d, %v", weighed.decodedBytes, after.TotalAlloc-before.TotalAlloc, err)
	}
}

func TestNesting(t *testing.T) {
	for _, padding := range []int{0, uncheckedBytes} {
		nested := func(depth int) []byte {
			data := field(&headroomv1.DeclaredResource{}, "name", make([]byte, padding))
			for range depth - 1 {
				data = field(&headroomv1.DeclaredResource{}, "children", data)
			}
			return data
		}
		if err := Decode(nested(100), &headroomv1.DeclaredResource{}, nil); err != nil {
			t.Error(err)
		}
		wantRefusal(t, nested(101), &headroomv1.DeclaredResource{}, nil, "limit of 100 levels")
	}
}

// The sizeEstimator may count a field of the wrong type, which the decoder passes over, but never less than is built.
func FuzzDecode(f *testing.F) {
	example, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&headroomv1.ReportRequest{Node: "n", Snapshot: &headroomv1.NodeSnapshot{
		Labels:  map[string]string{"a": "b"},
		Machine: &headroomv1.Machine{NumaNodes: []*headroomv1.NumaNode{{Distances: []int32{10, 300}}, {Id: 1, Distances: []int32{-1}}}},
		Pods:    []*headroomv1.Pod{{Name: "a"}, {Containers: []*headroomv1.Container{{}}}},
	}})
	const pods, distances = "headroom.v1.NodeSnapshot.pods", "headroom.v1.NumaNode.distances"
	limits := Limits{pods: {Most: math.MaxInt}, distances: {Most: math.MaxInt}}
	seeded.Fuzz(f, 500, []string{string(example), string(example) + string(example)}, func(t *testing.T, data string) {
		got := &headroomv1.ReportRequest{}
		s := sizeEstimator{limits: limits, counts: map[protoreflect.FullName]int{}}
		refusal := s.addMessage([]byte(data), got.ProtoReflect().Descriptor(), 1, new(int))
		if Decode([]byte(data), got, nil) != nil {
			return
		}
		numbers := 0
		for _, node := range got.GetSnapshot().GetMachine().GetNumaNodes() {
			numbers += len(node.Distances)
		}
		if refusal != nil || s.counts[pods] < len(got.GetSnapshot().GetPods()) || s.counts[distances] < numbers {
			t.Fatalf("counted %v, %v in %v", s.counts, refusal, got)
		}
	})
}
