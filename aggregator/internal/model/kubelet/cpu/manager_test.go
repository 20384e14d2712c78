package cpu

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/budget"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet/numa"
	"github.com/headroom/headroom/internal/cpuset"
)

func parse(t *testing.T, list string) cpuset.Set {
	t.Helper()
	cpus, err := cpuset.Parse(list)
	if err != nil {
		t.Fatal(err)
	}
	return cpus
}

// twoSockets has CPUs 0-7 on NUMA node 0 and 8-15 on NUMA node 1. Each core has 2 neighbouring CPUs, and each cache has 4.
func twoSockets(t *testing.T, options Options) Manager {
	t.Helper()
	layout := &Layout{NUMA: []cpuset.Set{parse(t, "0-7"), parse(t, "8-15")}}
	layout.Sockets = layout.NUMA
	for first := 0; first < 16; first += 2 {
		layout.Cores = append(layout.Cores, cpuset.Of(first, first+1))
	}
	for first := 0; first < 16; first += 4 {
		layout.Caches = append(layout.Caches, cpuset.Of(first, first+1, first+2, first+3))
	}
	return Manager{Layout: layout, Options: options}
}

func TestGrant(t *testing.T) {
	for name, c := range map[string]struct {
		options  Options
		free     string
		count    int
		affinity numa.Mask
		want     string
	}{
		"a whole core comes before single CPUs":                {free: "1-15", count: 2, want: "2-3"},
		"a single CPU fills a half-taken core":                 {free: "0-4,6-15", count: 1, want: "4"},
		"the fuller NUMA node is used first":                   {free: "0-7,12-15", count: 2, want: "12-13"},
		"a whole NUMA node is taken if it fits":                {free: "2-15", count: 8, want: "8-15"},
		"the affinity is followed":                             {free: "2-15", count: 2, affinity: numa.One(1), want: "8-9"},
		"the rest comes from outside the affinity":             {free: "0-7,14-15", count: 4, affinity: numa.One(1), want: "0-1,14-15"},
		"distribute-cpus-across-numa splits evenly":            {options: Options{AcrossNUMA: true}, free: "0-15", count: 12, want: "0-5,8-13"},
		"prefer-align-cpus-by-uncorecache takes a whole cache": {options: Options{ByCache: true}, free: "2-15", count: 4, want: "4-7"},
	} {
		t.Run(name, func(t *testing.T) {
			free := parse(t, c.free)
			got, after := twoSockets(t, c.options).Grant(State{Free: free}, c.count, c.affinity, false, budget.Of(1000))
			if got.String() != c.want {
				t.Errorf("got CPUs %s, want %s", got, c.want)
			}
			if !after.Free.Equal(free.Minus(got)) {
				t.Errorf("%s are free after granting %s of %s", after.Free, got, free)
			}
		})
	}
}

func TestAppContainerReusesCPUsOfInitContainer(t *testing.T) {
	m := twoSockets(t, Options{})
	steps := budget.Of(1000)
	_, state := m.Grant(State{Free: parse(t, "0-15")}, 4, numa.One(1), true, steps)

	demand := m.Demand(state, 2, steps)
	if demand.IsSatisfiedBy(numa.One(0)) || !demand.Prefers(numa.One(1)) {
		t.Errorf("got %+v, want a demand that only sets with NUMA node 1 satisfy", demand)
	}
	got, state := m.Grant(state, 2, numa.One(1), false, steps)
	if got.String() != "8-9" || state.Reusable.String() != "10-11" {
		t.Errorf("got %s and %s still reusable, want 8-9 and 10-11", got, state.Reusable)
	}
}

func TestPreferredWidthIsThatOfTheEmptyMachine(t *testing.T) {
	demand := twoSockets(t, Options{}).Demand(State{Free: parse(t, "4-11")}, 6, budget.Of(1000))
	both := numa.First(2)
	if !demand.IsSatisfiedBy(both) || demand.Prefers(both) {
		t.Errorf("got %+v, want both NUMA nodes to satisfy the demand without being preferred", demand)
	}
}

func TestSiblingOfReservedCPUIsNotInAFullCore(t *testing.T) {
	m := twoSockets(t, Options{FullCores: true})
	m.Reserved = parse(t, "0")
	if got := m.AvailableInFullCores(State{Free: parse(t, "1-15")}); got != 14 {
		t.Errorf("got %d CPUs, want 14", got)
	}
}
