// Command dra times Kubernetes's DRA allocator on a fixture, for comparison.
//
//	dra FIXTURE RUNS LIMIT
//
// It prints, as JSON, how many nodes can serve the fixture's claim and the
// seconds that each sweep over all of the nodes took. A sweep that reaches the
// limit is stopped, gives no answer, and is the last one.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
)

// errLimitReached means that a sweep was stopped before it had an answer for every node.
var errLimitReached = errors.New("the time limit was reached")

type fixture struct {
	Nodes     []*corev1.Node
	Classes   classes
	Slices    []*resourcev1.ResourceSlice
	Allocated []*resourcev1.ResourceClaim
	Claim     *resourcev1.ResourceClaim
}

type classes []*resourcev1.DeviceClass

func (c classes) List() ([]*resourcev1.DeviceClass, error) { return c, nil }

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) {
	for _, class := range c {
		if class.Name == name {
			return class, nil
		}
	}
	return nil, fmt.Errorf("no class %s", name)
}

type result struct {
	// Fitting is the number of nodes that can serve the claim. It is null if no sweep finished.
	Fitting *int
	// Seconds has the duration of each sweep, including one that was stopped at the limit.
	Seconds []float64
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dra:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return fmt.Errorf("got %d arguments, want FIXTURE RUNS LIMIT", len(args))
	}
	text, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	var f fixture
	if err := json.Unmarshal(text, &f); err != nil {
		return err
	}
	runs, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	limit, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range f.Allocated {
		for _, r := range claim.Status.Allocation.Devices.Results {
			state.AllocatedDevices.Insert(structured.MakeDeviceID(r.Driver, r.Pool, r.Device))
		}
	}
	var r result
	compiled := cel.NewCache(10, cel.Features{EnableConsumableCapacity: true})
	for range runs {
		start := time.Now()
		fitting, err := countFittingNodes(&f, state, compiled, limit)
		r.Seconds = append(r.Seconds, time.Since(start).Seconds())
		if errors.Is(err, errLimitReached) {
			break
		}
		if err != nil {
			return err
		}
		r.Fitting = &fitting
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// countFittingNodes makes one sweep: it asks the allocator about every node.
func countFittingNodes(f *fixture, state structured.AllocatedState, compiled *cel.Cache, limit time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	// Without these features, NewAllocator chooses an implementation that is several times slower.
	features := structured.Features{ConsumableCapacity: true, DeviceBindingAndStatus: true}
	allocator, err := structured.NewAllocator(ctx, features, state, f.Classes, f.Slices, compiled)
	if err != nil {
		return 0, err
	}
	fitting := 0
	for _, node := range f.Nodes {
		allocation, err := allocator.Allocate(ctx, node, []*resourcev1.ResourceClaim{f.Claim})
		if ctx.Err() != nil {
			return 0, errLimitReached
		}
		if err != nil {
			return 0, err
		}
		if allocation != nil {
			fitting++
		}
	}
	return fitting, nil
}
