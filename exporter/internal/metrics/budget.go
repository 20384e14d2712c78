package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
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

// trimToBudget takes owners' series out of all until the rest fit the budget, and returns how many owners it took out.
// It takes out whole owners, since some of an owner's series would look like all of them.
func trimToBudget(all metricsByFamily, priorities map[owner]priority) int {
	omitted := ownersOverBudget(priorities, countOwnerSeries(all))
	if len(omitted) == 0 {
		return 0
	}
	for f, metrics := range all {
		if f.ownerLabelsAt < 0 {
			continue
		}
		// The slice may be shared with other scrapes, so it is copied.
		all[f] = slices.DeleteFunc(slices.Clone(metrics), func(metric *dto.Metric) bool { return omitted[ownerOf(f, metric)] })
	}
	return len(omitted)
}

func countOwnerSeries(all metricsByFamily) map[owner]int {
	counts := map[owner]int{}
	for f, metrics := range all {
		if f.ownerLabelsAt < 0 {
			continue
		}
		for _, metric := range metrics {
			counts[ownerOf(f, metric)]++
		}
	}
	return counts
}

func ownerOf(f *family, metric *dto.Metric) owner {
	labels := metric.Label[f.ownerLabelsAt:]
	return owner{labels[0].GetValue(), labels[1].GetValue(), labels[2].GetValue()}
}

// ownersOverBudget spends the budget on owners in order of priority, and returns those whose series do not fit.
func ownersOverBudget(priorities map[owner]priority, seriesCounts map[owner]int) map[owner]bool {
	byPriority := slices.SortedFunc(maps.Keys(priorities), func(a, b owner) int {
		return cmp.Or(cmp.Compare(priorities[b], priorities[a]), slices.Compare(a[:], b[:]))
	})
	omitted := map[owner]bool{}
	left := ownerBudget
	for _, name := range byPriority {
		if seriesCounts[name] <= left {
			left -= seriesCounts[name]
		} else {
			omitted[name] = true
		}
	}
	return omitted
}
