package holds

import (
	"maps"
	"sync"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// pendingChanges has the work that a Tracker has queued. It is safe for concurrent use.
type pendingChanges struct {
	mu sync.Mutex
	// changedNodes has the nodes whose pods, report or holds have changed since they were last settled.
	changedNodes map[string]bool

	// The store has yet to commit the fields below.

	grants map[model.MemberKey]*model.Grant
	// lostPlaces has nil for a place that is usable again.
	lostPlaces map[model.MemberKey]*model.LostPlace
	// finished has the pods of the members that need their holds no more, by the hold's serial and the member's index.
	finished map[int64]map[int]string
}

func newPendingChanges() *pendingChanges {
	return &pendingChanges{
		changedNodes: map[string]bool{},
		grants:       map[model.MemberKey]*model.Grant{},
		lostPlaces:   map[model.MemberKey]*model.LostPlace{},
		finished:     map[int64]map[int]string{},
	}
}

func (p *pendingChanges) addChangedNode(node string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changedNodes[node] = true
}

func (p *pendingChanges) takeChangedNodes() map[string]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	nodes := p.changedNodes
	p.changedNodes = map[string]bool{}
	return nodes
}

func (p *pendingChanges) setGrant(g *model.Grant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grants[g.MemberKey] = g
}

func (p *pendingChanges) setLostPlace(key model.MemberKey, place *model.LostPlace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lostPlaces[key] = place
}

func (p *pendingChanges) setFinished(place model.Place, pod string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished[place.Serial] == nil {
		p.finished[place.Serial] = map[int]string{}
	}
	p.finished[place.Serial][place.Index] = pod
}

func (p *pendingChanges) hasGrantsOrLostPlaces() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.grants)+len(p.lostPlaces) > 0
}

func (p *pendingChanges) hasFinished() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.finished) > 0
}

func (p *pendingChanges) copyGrantsAndLostPlaces() (map[model.MemberKey]*model.Grant, map[model.MemberKey]*model.LostPlace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.grants), maps.Clone(p.lostPlaces)
}

func (p *pendingChanges) copyFinished() map[int64]map[int]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	finished := map[int64]map[int]string{}
	for serial, members := range p.finished {
		finished[serial] = maps.Clone(members)
	}
	return finished
}

// dropSavedGrantsAndLostPlaces keeps the entries that were replaced while their earlier values were being saved.
func (p *pendingChanges) dropSavedGrantsAndLostPlaces(grants map[model.MemberKey]*model.Grant, lost map[model.MemberKey]*model.LostPlace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.grants, func(key model.MemberKey, g *model.Grant) bool { return grants[key] == g })
	maps.DeleteFunc(p.lostPlaces, func(key model.MemberKey, place *model.LostPlace) bool {
		saved, found := lost[key]
		return found && saved == place
	})
}

// dropSavedFinished keeps the holds of which more members finished during the save.
func (p *pendingChanges) dropSavedFinished(saved map[int64]map[int]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.finished, func(serial int64, members map[int]string) bool { return maps.Equal(members, saved[serial]) })
}

// keepOnlyHolds drops the unsaved changes to every hold whose serial is not in kept.
func (p *pendingChanges) keepOnlyHolds(kept map[int64]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.grants, func(key model.MemberKey, _ *model.Grant) bool { return !kept[key.Serial] })
	maps.DeleteFunc(p.lostPlaces, func(key model.MemberKey, _ *model.LostPlace) bool { return !kept[key.Serial] })
	maps.DeleteFunc(p.finished, func(serial int64, _ map[int]string) bool { return !kept[serial] })
}

// placeToGiveUp returns the place that a pod is already giving up, or else the first place that no other pod is
// giving up.
func (p *pendingChanges) placeToGiveUp(open []model.Place, pod string) (_ model.Place, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, finisher := range []string{pod, ""} {
		for _, place := range open {
			if p.finished[place.Serial][place.Index] == finisher {
				return place, true
			}
		}
	}
	return model.Place{}, false
}
