package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file decides whether the pods of a custom workload are plain pods, one gang or a group of gangs.

// gangPolicy is what a workload's own fields ask of all of its pods together.
type gangPolicy struct {
	requiredLevel, preferredLevel string
	// minPods is the fewest pods with which the gang starts, or 0 if it needs them all. minPodsPath is its path in the object.
	minPods     int32
	minPodsPath string
}

// A gangMember is the pods of one template of a custom workload.
type gangMember struct {
	podSet
	template *podTemplate
}

func (r *requestReader) addMembers(c *customWorkload, members []gangMember) *Error {
	isGang := c.gang != nil
	var own []podSet
	for _, m := range members {
		rules, asksForGang, bad := m.kueueRules(0)
		if bad != nil {
			return bad
		}
		switch {
		case m.labels[sakkaraNameLabel] != "":
			bad = r.joinSakkara(m.podSet)
		case m.podGroup != "":
			bad = r.joinPodGroup(m.podSet)
		case m.template.outsideGang:
			r.request.Pods = append(r.request.Pods, m.pod)
		default:
			isGang = isGang || (asksForGang && !m.queuedOneByOne)
			if len(rules.Slices) == 0 {
				rules.Slices = m.template.slices
			}
			m.rules = rules
			own = append(own, m.podSet)
		}
		if bad != nil {
			return bad
		}
	}
	if !isGang || len(own) == 0 {
		for _, set := range own {
			r.request.Pods = append(r.request.Pods, set.pod)
		}
		return nil
	}
	policy := *cmp.Or(c.gang, &gangPolicy{})
	if len(own) < len(members) {
		policy.minPods = 0
	}
	return r.addPodSets(c.name(), own, policy)
}

// addPodSets adds pod sets that start together. Each set must have its rules.
func (r *requestReader) addPodSets(name string, sets []podSet, policy gangPolicy) *Error {
	total := 0
	for _, set := range sets {
		total += int(set.pod.Count)
	}
	if int(policy.minPods) > total {
		return badField(policy.minPodsPath, "is %d, but the workload has only %d pods", policy.minPods, total)
	}
	if bad := cmp.Or(checkCount(policy.minPods, policy.minPodsPath), r.countGangPods(total, "spec")); bad != nil {
		return bad
	}
	gangs, bad := gangsOfSets(sets)
	if bad != nil {
		return bad
	}
	for _, g := range r.joinGangs(name, gangs, policy) {
		r.appendGang(g, sets[0].place)
	}
	return nil
}

// gangsOfSets returns a gang for each set. Two sets with one name in Kueue's annotation become a leader and its workers.
func gangsOfSets(sets []podSet) ([]*headroomv1.Gang, *Error) {
	var gangs []*headroomv1.Gang
	byGroupName := map[string]*headroomv1.Gang{}
	for _, set := range sets {
		g := set.rules
		g.Name = set.pod.Name
		g.Workers = set.pod
		for i := range set.pod.Count {
			g.MemberNames = append(g.MemberNames, set.pod.Name+"-"+strconv.Itoa(int(i)))
		}
		if bad := set.checkSliceSizes(g); bad != nil {
			return nil, bad
		}
		groupName := set.annotations[podSetGroup]
		earlier := byGroupName[groupName]
		switch {
		case groupName == "" || earlier == nil:
			byGroupName[groupName] = g
			gangs = append(gangs, g)
		case !sameLevels(earlier, g):
			return nil, set.differentLevelsError()
		case !canPair(earlier, g):
			return nil, badField(set.pathOf(podSetGroup), "a group is two pod sets, of which one has a single pod")
		default:
			byGroupName[groupName] = pair(earlier, g)
			gangs[slices.Index(gangs, earlier)] = byGroupName[groupName]
		}
	}
	return gangs, nil
}

func canLead(g *headroomv1.Gang) bool { return g.Workers.Count == 1 && g.Workers.Elastic == nil }

// canPair reports whether two gangs can become one gang of a leader and workers.
func canPair(a, b *headroomv1.Gang) bool {
	return a.Leader == nil && b.Leader == nil && (canLead(a) || canLead(b))
}

// pair makes the single pod of one gang the leader of the other gang, which it returns.
func pair(leader, workers *headroomv1.Gang) *headroomv1.Gang {
	if !canLead(leader) {
		leader, workers = workers, leader
	}
	workers.Leader = leader.Workers
	workers.MemberNames = slices.Concat(leader.MemberNames, workers.MemberNames)
	return workers
}

func hasOwnRules(g *headroomv1.Gang) bool {
	return g.RequiredLevel != "" || g.PreferredLevel != "" || len(g.Slices) > 0
}

// joinGangs makes gangs start together under a policy. It returns one gang where that can say the same, and else a group of gangs.
func (r *requestReader) joinGangs(name string, gangs []*headroomv1.Gang, policy gangPolicy) []*headroomv1.Gang {
	policy.minPods = allowFewerPods(gangs, policy.minPods)
	isLeaderAndWorkers := len(gangs) == 2 && canPair(gangs[0], gangs[1]) && !slices.ContainsFunc(gangs, hasOwnRules)
	if isLeaderAndWorkers && policy.minPods == 0 {
		gangs = []*headroomv1.Gang{pair(gangs[0], gangs[1])}
	}
	first := gangs[0]
	hasTwoLevels := policy.requiredLevel+policy.preferredLevel != "" && first.RequiredLevel+first.PreferredLevel != ""
	if len(gangs) == 1 && !hasTwoLevels {
		first.Name = name
		first.RequiredLevel = cmp.Or(first.RequiredLevel, policy.requiredLevel)
		first.PreferredLevel = cmp.Or(first.PreferredLevel, policy.preferredLevel)
		return gangs
	}
	group := &headroomv1.GangGroup{
		Name:           r.uniqueGroupName(name),
		RequiredLevel:  policy.requiredLevel,
		PreferredLevel: policy.preferredLevel,
		MinPods:        policy.minPods,
	}
	for _, g := range gangs {
		g.Group = group
	}
	return gangs
}

// allowFewerPods makes the workers of gangs elastic, so that the gangs can start with minPods pods in all.
// Workers that have a range keep its minimum at least. It returns the minimum that their group needs, which is 0 if the ranges say it all.
func allowFewerPods(gangs []*headroomv1.Gang, minPods int32) int32 {
	if minPods == 0 {
		return 0
	}
	total := int32(0)
	for _, g := range gangs {
		total += int32(gangSize(g))
	}
	sumOfMinimums := int32(0)
	for _, g := range gangs {
		workers := g.Workers
		// Even if all other pods start, these workers must make up the rest of the minimum.
		needed := minPods - (total - workers.Count)
		given := cmp.Or(workers.Elastic, &headroomv1.ElasticRange{})
		if given.PartialAdmission {
			sumOfMinimums += int32(gangSize(g)) - workers.Count + given.Min
			continue
		}
		step := max(given.Step, 1)
		neededInSteps := (needed + step - 1) / step * step
		workers.Elastic = elasticRange(workers.Count, max(given.Min, neededInSteps), given.Max, step)
		sumOfMinimums += int32(gangSize(g))
		if workers.Elastic != nil {
			sumOfMinimums -= workers.Count - workers.Elastic.Min
		}
	}
	if sumOfMinimums >= minPods {
		return 0
	}
	return minPods
}

// uniqueGroupName returns a name that no earlier group of gangs has, since objects of different kinds or namespaces may share a name.
func (r *requestReader) uniqueGroupName(name string) string {
	r.groupNameUses[name]++
	if uses := r.groupNameUses[name]; uses > 1 {
		return fmt.Sprintf("%s#%d", name, uses)
	}
	return name
}
