package placement

import (
	"math/rand/v2"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/rules"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// This file counts the copies of a pod that the rules allow, when each copy changes what they say of other nodes.

// nodeRoom is how many more copies of a pod the node of a number has room for.
type nodeRoom struct{ node, copies int }

// allowed reports whether a verdict is good enough for a certainty.
func (c certainty) allowed(verdict reason.Verdict) bool {
	return verdict == reason.Fits || verdict == reason.MayFail && c == possible
}

// placeCopies counts up to enough copies in the filters, each on the first node that has room and that the rules allow.
// It goes round the nodes until none takes another copy. The caller must give the result to removeCopies.
func placeCopies(filters *rules.Filters, rooms []nodeRoom, c certainty, enough int) []rules.PlacedPod {
	var placed []rules.PlacedPod
	rooms = slices.Clone(rooms)
	for before := -1; before < len(placed); {
		before = len(placed)
		for i := range rooms {
			room := &rooms[i]
			for room.copies > 0 && c.allowed(filters.CountedAt(room.node).Verdict) {
				if len(placed) == enough || !c.allowed(filters.Gate().Verdict()) {
					return placed
				}
				pod := filters.Place(room.node)
				filters.Count(pod, 1)
				placed = append(placed, pod)
				room.copies--
			}
		}
		rooms = slices.DeleteFunc(rooms, func(room nodeRoom) bool { return room.copies == 0 })
	}
	return placed
}

func removeCopies(filters *rules.Filters, placed []rules.PlacedPod) {
	for _, pod := range slices.Backward(placed) {
		filters.Count(pod, -1)
	}
}

// countCopiesIn returns how many copies placeCopies places, and leaves the filters as they were.
func countCopiesIn(filters *rules.Filters, rooms []nodeRoom, c certainty, enough int) int {
	placed := placeCopies(filters, rooms, c, enough)
	removeCopies(filters, placed)
	return len(placed)
}

// nodesWithRoom returns the nodes that have room. Their order mixes the domains, so that
// a spread constraint lets many copies through on each round.
func nodesWithRoom(capacities []nodeCapacity, c certainty) []nodeRoom {
	var rooms []nodeRoom
	for _, capacity := range capacities {
		room := nodeRoom{node: capacity.Number, copies: capacity.possible}
		if c == sure {
			room.copies = capacity.sure
		}
		if room.copies > 0 {
			rooms = append(rooms, room)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	random.Shuffle(len(rooms), func(i, j int) { rooms[i], rooms[j] = rooms[j], rooms[i] })
	return rooms
}

// countUnderChoice returns the fewest and the most copies that start, over the outcomes of one of the pod's open choices.
func countUnderChoice(filters *rules.Filters, rooms []nodeRoom, c certainty, enough int) (fewest, most int) {
	choices := filters.Choices()
	if len(choices) == 0 {
		count := countCopiesIn(filters, rooms, c, enough)
		return count, count
	}
	// Only the scheduler's choice of a domain limits the most copies, so that choice goes before a provisioner's.
	byScheduler := slices.IndexFunc(choices, func(choice rules.Choice) bool { return !choice.ByProvisioner })
	choice := choices[max(0, byScheduler)]
	copies := map[int]int{}
	for _, room := range rooms {
		copies[room.node] = room.copies
	}
	var counts []int
	for _, place := range choice.Places {
		inPlace := make([]nodeRoom, len(place))
		for i, node := range place {
			inPlace[i] = nodeRoom{node: int(node), copies: copies[int(node)]}
		}
		// The scheduler never chooses a domain that cannot take the first pod, but a provisioner may.
		if count := countCopiesIn(filters, inPlace, c, enough); count > 0 || choice.ByProvisioner {
			counts = append(counts, count)
		}
	}
	if counts == nil {
		return 0, 0
	}
	fewest = slices.Min(counts)
	most = slices.Max(counts)
	if choice.ByProvisioner {
		most = countCopiesIn(filters, rooms, c, enough) // Each copy's volume may be made in another place.
	}
	if len(choices) > 1 {
		fewest = 0
	}
	return fewest, most
}

// maxTotalCopies returns an upper bound of the copies that the nodes take together, whichever nodes the first copies go to.
func maxTotalCopies(filters *rules.Filters, capacities []nodeCapacity, enough int) int {
	rooms := nodesWithRoom(capacities, possible)
	bound := countCopiesIn(filters.OnlyGates(), rooms, possible, enough)
	sets, _ := filters.OrderIndependent()
	for _, some := range sets {
		_, bound = countUnderChoice(some, rooms, possible, bound)
	}
	return bound
}

// underCountingRules lowers a node's capacity to what the gates and the counting rules allow if all copies go to that node.
func (c nodeCapacity) underCountingRules(filters *rules.Filters) nodeCapacity {
	if refusal := filters.Gate().Refusal; refusal != nil {
		return nodeCapacity{NodeInfo: c.NodeInfo, limit: []reason.Refusal{*refusal}}
	}
	// nextResult returns what the rules say of the copy after those that a certainty allows.
	nextResult := func(room int, level certainty) (copies int, next rules.Result) {
		placed := placeCopies(filters, []nodeRoom{{node: c.Number, copies: room}}, level, room)
		defer removeCopies(filters, placed)
		if len(placed) == room {
			return room, rules.Result{}
		}
		if next = filters.Gate(); next.Passed() || next.Refusal == nil && level == possible {
			next = filters.FilterCounted(c.NodeInfo)
		}
		return len(placed), next
	}
	var next rules.Result
	c.sure, next = nextResult(c.sure, sure)
	if next.Doubts != nil {
		c.doubts = next.Doubts
	}
	c.possible, next = nextResult(c.possible, possible)
	if next.Refusal != nil {
		c.limit = []reason.Refusal{*next.Refusal}
	}
	if c.sure == c.possible {
		c.doubts = nil
	}
	return c
}

// refusalOfAllNodes returns why a quota refuses the copy after the first few, or nil if none does.
func refusalOfAllNodes(filters *rules.Filters, capacities []nodeCapacity, copies int) *reason.Refusal {
	if !filters.HasGates() {
		return nil
	}
	gates := filters.OnlyGates()
	placed := placeCopies(gates, nodesWithRoom(capacities, possible), possible, copies)
	defer removeCopies(gates, placed)
	return gates.Gate().Refusal
}
