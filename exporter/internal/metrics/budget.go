package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Owners says which owners get series of their own.
type Owners int

const (
	// ExclusiveOwners gives series to the owners of exclusive CPUs or devices, up to ownerBudget.
	ExclusiveOwners Owners = iota
	// AllOwners gives series to every owner, with no budget.
	AllOwners
	// NoOwners leaves out every metric that names pods or containers.
	NoOwners
)

// ownerBudget is the most series that name ExclusiveOwners on one node.
const ownerBudget = 2000

// owner has the values of the labels namespace, pod and container.
type owner [3]string

func newOwner(namespace, pod, container string) owner {
	return owner{validText(namespace), validText(pod), validText(container)}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// priority orders owners for the budget, the highest first.
type priority int

const (
	hasCPUs priority = iota + 1
	hasDevices
	hasFault
)

func exclusiveOwners(n node) map[owner]priority {
	owners := map[owner]priority{}
	for _, pod := range n.Pods {
		if pod.ExclusiveCpus != "" {
			owners[newOwner(pod.Namespace, pod.Name, "")] = hasCPUs
		}
	}
	for pod, container := range n.containers() {
		own := hasCPUs
		switch {
		case len(container.Devices) == 0 && container.Cpus.GetExclusive() == "" && container.GrantedCpus == "":
			continue
		case container.Drift || container.Misaligned:
			own = hasFault
		case len(container.Devices) > 0:
			own = hasDevices
		}
		name := newOwner(pod.GetNamespace(), pod.GetName(), container.Name)
		owners[name] = max(owners[name], own)
	}
	return owners
}

// trimToBudget deletes owners until their series fit the budget, and returns how many it deleted. It deletes whole
// owners, since some of an owner's series would look like all of them.
func trimToBudget(owners map[owner]priority, series map[owner]int) (omitted int) {
	left := ownerBudget
	for _, name := range slices.SortedFunc(maps.Keys(owners), func(a, b owner) int {
		return cmp.Or(cmp.Compare(owners[b], owners[a]), slices.Compare(a[:], b[:]))
	}) {
		if series[name] <= left {
			left -= series[name]
		} else {
			delete(owners, name)
			omitted++
		}
	}
	return omitted
}
