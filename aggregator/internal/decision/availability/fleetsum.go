package availability

import (
	"context"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// countedNode is a node with its counts. Its name is empty for the devices that several nodes reach.
type countedNode struct {
	name string
	*inventoryCounts
	sample bool
	// takesPods is false for a node on which nothing is obtainable now, whatever its counts say.
	takesPods bool
}

// groupSum is the counts of one device group in the whole fleet.
type groupSum struct {
	Counts
	// namespaces uses only Exclusive and Shared.
	namespaces  map[string]Counts
	sample      bool
	accelerator bool
}

// fleetSum adds up the counts of a fleet's nodes, and then works out those of each class.
type fleetSum struct {
	classes []*Class
	// positions has the index of each class in classes.
	positions map[className]int
	groups    map[deviceGroup]*groupSum
	// obtainable has a sum for each set of classes.
	obtainable map[*classSets][]Obtainable
}

// sumByClass returns the availability of some classes, which must include every class of the nodes' devices.
func sumByClass(ctx context.Context, classes []*class.Class, nodes []countedNode) ([]*Class, error) {
	s := &fleetSum{
		positions:  map[className]int{},
		groups:     map[deviceGroup]*groupSum{},
		obtainable: map[*classSets][]Obtainable{},
	}
	for i, c := range classes {
		s.classes = append(s.classes, &Class{Class: c, Namespaces: map[string]Counts{}, counted: nodes})
		s.positions[nameOf(c)] = i
	}
	for _, node := range nodes {
		s.addNode(node)
	}
	s.addObtainable()
	s.addGroups()
	return s.classes, s.findOverlaps(ctx)
}

func (s *fleetSum) addNode(node countedNode) {
	for i := range node.groups {
		own := &node.groups[i]
		sum := s.groups[own.deviceGroup]
		if sum == nil {
			sum = &groupSum{namespaces: map[string]Counts{}}
			s.groups[own.deviceGroup] = sum
		}
		sum.add(own.Counts)
		sum.sample = sum.sample || node.sample
		sum.accelerator = sum.accelerator || own.accelerator
		for _, use := range own.uses {
			addUse(sum.namespaces, use.namespace, Counts{Exclusive: use.exclusive, Shared: use.shared})
		}
	}
	if !node.takesPods {
		return
	}
	sums := s.obtainable[node.classSets]
	if sums == nil {
		sums = make([]Obtainable, len(node.sets))
		s.obtainable[node.classSets] = sums
	}
	for i, obtainable := range node.obtainable {
		sums[i].include(obtainable)
	}
}

func addUse(byNamespace map[string]Counts, namespace string, use Counts) {
	sum := byNamespace[namespace]
	sum.add(use)
	byNamespace[namespace] = sum
}

func (s *fleetSum) addObtainable() {
	for sets, sums := range s.obtainable {
		for i, set := range sets.sets {
			for _, c := range set.classes {
				s.classes[s.positions[nameOf(c)]].Counts.include(sums[i])
			}
		}
	}
}

// addGroups adds the sum of each group to the group's classes.
func (s *fleetSum) addGroups() {
	for _, group := range slices.SortedFunc(maps.Keys(s.groups), deviceGroup.compare) {
		sum := s.groups[group]
		for _, member := range group.members() {
			c := s.classes[s.positions[nameOf(member.Class)]]
			c.Counts.addAs(member.Match, sum.Counts)
			if member.Match >= class.Unsure && sum.sample {
				c.Sample = true
			}
			if member.Match != class.Yes {
				continue
			}
			c.Accelerator = c.Accelerator || sum.accelerator
			for namespace, use := range sum.namespaces {
				addUse(c.Namespaces, namespace, use)
			}
		}
	}
}

// findOverlaps counts, for each two classes, the devices that are in both.
func (s *fleetSum) findOverlaps(ctx context.Context) error {
	type groupWithClasses struct {
		total, free float64
		// classes has the positions of the classes that the group's devices are in.
		classes []int
	}
	groupsOfClass := make([][]*groupWithClasses, len(s.classes))
	for _, group := range slices.SortedFunc(maps.Keys(s.groups), deviceGroup.compare) {
		entry := &groupWithClasses{total: s.groups[group].Total, free: s.groups[group].Free}
		for _, member := range group.members() {
			if member.Match == class.Yes {
				position := s.positions[nameOf(member.Class)]
				entry.classes = append(entry.classes, position)
				groupsOfClass[position] = append(groupsOfClass[position], entry)
			}
		}
	}
	common := make([]Overlap, len(s.classes))
	for position, c := range s.classes {
		if err := ctx.Err(); err != nil {
			return err
		}
		clear(common)
		for _, group := range groupsOfClass[position] {
			for _, other := range group.classes {
				common[other].Other = s.classes[other].Class
				common[other].Total += group.total
				common[other].Free += group.free
			}
		}
		isNoOverlap := func(overlap Overlap) bool { return overlap.Other == nil || overlap.Other == c.Class }
		c.Overlaps = append(c.Overlaps, slices.DeleteFunc(common, isNoOverlap)...)
	}
	return nil
}
