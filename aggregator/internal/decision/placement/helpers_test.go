package placement_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The tests write requests, and read answers, in the API's form, because its text format is short.
const (
	fits    = headroomv1.Verdict_VERDICT_FITS
	mayFail = headroomv1.Verdict_VERDICT_MAY_FAIL
	noFit   = headroomv1.Verdict_VERDICT_NO_FIT
)

type snapshot = *headroomv1.NodeSnapshot

type failer interface{ Fatal(...any) }

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// node has two NUMA nodes of 16 CPUs and 2 GPUs. Two CPUs of the first are reserved.
func node(name, policy string, pods ...sample.Pod) snapshot {
	s := sample.Machine{Cores: 8, MemoryGiB: 32, GPUs: 2, TopologyPolicy: policy, Labels: map[string]string{"rack": name}}.Snapshot(name)
	for _, pod := range pods {
		if !sample.Start(s, pod) {
			panic(fmt.Sprint(pod, " does not fit"))
		}
	}
	return s
}

func resident(name string, cpus, gpus int) sample.Pod {
	return sample.Pod{Namespace: "ns", Name: name, CPUs: cpus, MemoryGiB: 1, GPUs: gpus}
}

// fleetOf makes a node stale if its name says so.
func fleetOf(t failer, snapshots ...snapshot) *cache.Cache {
	f := cache.New()
	for _, s := range snapshots {
		seen := now
		if strings.HasPrefix(s.GetName(), "stale") {
			seen = now.Add(-time.Hour)
		}
		if err := f.SetReport(must(nodereport.New(s)), 1, seen); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func pod(cpus, gpus int, fields string) string {
	spec := sample.Pod{CPUs: cpus, MemoryGiB: 1, GPUs: gpus}.Spec()
	return "pods {" + prototext.Format(spec) + fields + "} "
}

func nodesOf(placements ...*headroomv1.Placement) (names []string) {
	for _, p := range placements {
		names = append(names, p.GetNode())
	}
	return names
}

// query reads a PlacementRequest in protobuf's text format.
func query(t failer, text string) placement.Query {
	request := &headroomv1.PlacementRequest{}
	if err := prototext.Unmarshal([]byte(text), request); err != nil {
		t.Fatal(err)
	}
	parsed := must(message.ParseQuery(request))
	parsed.LargestMiss = true // The advice service sets it too.
	return parsed
}

func request(t failer, f placement.Fleet, text string) *placement.Request {
	return must(placement.NewRequest(f, query(t, text)))
}

func answer(r *placement.Request) *headroomv1.Advice {
	return message.Advice(must(placement.Advise(context.Background(), r)))
}

func advise(t failer, f *cache.Cache, text string) *headroomv1.Advice {
	return answer(request(t, placement.Fleet{Snapshot: f.Snapshot(), StaleBefore: now.Add(-time.Minute)}, text))
}
