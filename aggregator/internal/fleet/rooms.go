package fleet

import (
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/fragment"
)

// gauged is what has been worked out of a node's facts since a mix was asked for.
type gauged struct {
	room  atomic.Pointer[fragment.Room]
	reach atomic.Pointer[reached]
}

type reached struct {
	among *reaches
	fragment.Reach
}

// Room returns what the node has free.
func (f *Facts) Room() *fragment.Room {
	room := f.gauged.room.Load()
	if room == nil {
		room = fragment.NewRoom(f.Setting.Totals, f.Stock)
		f.gauged.room.Store(room)
	}
	return room
}

// of returns the selectors that admit a node. r may be nil.
func (r *reaches) of(f *Facts) fragment.Reach {
	if r == nil {
		return 0
	}
	known := f.gauged.reach.Load()
	if known == nil || known.among != r {
		known = &reached{among: r}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: f.Labels}}
		for i, selector := range r.selectors {
			if matches, _ := selector.Match(node); matches { // NodeSelector has refused what could fail.
				known.Reach |= 1 << i
			}
		}
		f.gauged.reach.Store(known)
	}
	return known.Reach
}

// Roomed is a node beside its room.
type Roomed struct {
	fragment.Room
	Reach fragment.Reach
	Brief
}

// Rooms keeps the rooms of one fleet's nodes side by side, and follows only what
// changed. It is not safe for concurrent use. The zero value is ready.
type Rooms struct {
	at      int64
	reaches *reaches
	places  map[string]int
	list    []Roomed
	supply  fragment.Supply
}

// Of returns a view's in order of name, valid until the next call. mix may be nil.
func (r *Rooms) Of(v View, mix *Mix) []Roomed {
	var among *reaches
	if mix != nil {
		among = mix.reaches
	}
	r.follow(v, among)
	return r.list
}

func (r *Rooms) follow(v View, among *reaches) {
	changed, known := v.journal.since(r.at)
	// A view that the fleet never had is at 0, and no journal leads on from it.
	known = known && r.at > 0 && among == r.reaches && len(r.list) == v.Len()
	for i := 0; known && i < len(changed); i++ {
		row := v.Row(changed[i])
		at, had := r.places[row.Name]
		if known = had == (row.Node != nil); known && had {
			r.supply.Add(&r.list[at].Room, r.list[at].Reach, -1)
			r.list[at] = r.enter(&row)
		}
	}
	if !known {
		*r = Rooms{reaches: among, places: make(map[string]int, v.Len()), list: r.list[:0]}
		for row := range v.Rows() {
			r.places[row.Name], r.list = len(r.list), append(r.list, r.enter(row))
		}
	}
	r.at = v.journal.end()
}

func (r *Rooms) enter(row *Row) Roomed {
	own := Roomed{*row.Node.Room(), r.reaches.of(row.Node.Facts), row.Brief}
	r.supply.Add(&own.Room, own.Reach, 1)
	return own
}

// since returns what has changed after a place, if the journal tells.
func (j journal) since(at int64) (names []string, known bool) {
	if j.end() == 0 || at < j.start || at > j.end() {
		return nil, false
	}
	return j.names[at-j.start:], true
}
