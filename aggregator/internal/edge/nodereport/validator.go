package nodereport

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/internal/cpuset"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// validator keeps the first fault that it finds.
type validator struct {
	fault error
	// owned is the exclusive CPUs of the pods and containers that have been checked so far.
	online, grantable, owned cpuset.Set
	resources                map[string]bool
	slots                    map[slotName]slotUse
	// knownOnline has the latest CPU lists that were found to be online. Most containers have the same few lists.
	knownOnline [4]string
	nextKnown   int
}

type slotName struct{ resource, id string }

type slotUse struct {
	free  bool
	owner *headroomv1.Pod
}

func (v *validator) fail(format string, args ...any) {
	if v.fault == nil {
		v.fault = fmt.Errorf(format, args...)
	}
}

func (v *validator) names(field string, names ...string) {
	for _, name := range names {
		if !isName(name) {
			v.fail("%s: %.40q has a NUL or is longer than %d bytes", field, name, maxTextBytes)
		}
	}
}

// resource checks a resource's name. It also limits the number of resources, since each is a class with metrics and rollups.
func (v *validator) resource(field, name string) {
	if v.fault != nil || v.resources[name] {
		return
	}
	v.names(field, name)
	if name == "" {
		v.fail("%s: a resource has no name", field)
	}
	v.resources[name] = true
	if len(v.resources) > model.MaxDefinitions {
		v.fail("%s: the node has more than %d different resources", field, model.MaxDefinitions)
	}
}

func (v *validator) inRange(field string, limit int64, numbers ...int64) {
	for _, n := range numbers {
		if n < 0 || n > limit {
			v.fail("%s: %d is not from 0 to %d", field, n, limit)
		}
	}
}

func (v *validator) numaIDs(field string, ids ...int32) {
	for _, id := range ids {
		v.inRange(field, cpuset.MaxID, int64(id))
	}
}

// amount checks an amount of a resource. Storage and vendors' resources have no limit, since real nodes claim exabytes of them.
func (v *validator) amount(field, resource string, n int64) {
	var tooLarge bool
	switch resource {
	case amount.CPU:
		tooLarge = n > maxMillicpus
	case amount.Pods:
		tooLarge = n > maxCount
	default:
		tooLarge = n > maxBytes && amount.IsMemory(resource)
	}
	if tooLarge {
		v.fail("%s.%.60s: more than any machine has", field, resource)
	}
}

func (v *validator) quantities(field string, quantities map[string]string) {
	for resource, text := range quantities {
		v.names(field, resource)
		if strings.HasPrefix(text, "-") {
			v.fail("%s.%.60s: %.40q is negative", field, resource, text)
		}
	}
}

func (v *validator) parse(field, list string) cpuset.Set {
	cpus, err := cpuset.Parse(list)
	if err != nil {
		v.fail("%s: %w", field, err)
	}
	return cpus
}

func (v *validator) onlineCPUs(field, list string) cpuset.Set {
	cpus := v.parse(field, list)
	v.areOnline(field, cpus)
	return cpus
}

func (v *validator) areOnline(field string, cpus cpuset.Set) {
	if !cpus.Within(v.online) {
		v.fail("%s: CPUs %.60s are not online", field, cpus.Minus(v.online))
	}
}

func (v *validator) onlineLists(field string, lists ...string) {
	for _, list := range lists {
		if list != "" && !slices.Contains(v.knownOnline[:], list) {
			v.onlineCPUs(field, list)
			v.knownOnline[v.nextKnown] = list
			v.nextKnown = (v.nextKnown + 1) % len(v.knownOnline)
		}
	}
}

func (v *validator) disjoint(field string, cpus, others cpuset.Set, what string) {
	if cpus.Overlap(others) > 0 {
		v.fail("%s: CPUs %.60s are %s too", field, cpus.Intersect(others), what)
	}
}
