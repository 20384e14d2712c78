package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
)

// definitions has the classes, pools and topologies that administrators have defined.
type definitions struct {
	stored map[model.Ref]*model.Definition
	// unstored comes from files and from the cluster. It hides a stored definition of the same name, which stays in stored.
	unstored map[model.Ref]*model.Definition
	// wanted has the definitions that the config folder and the custom resources ask for, by their owner.
	wanted map[string][]*model.Definition
	// changed is set while the published snapshot lacks a change.
	changed bool
}

func newDefinitions() definitions {
	return definitions{
		stored:   map[model.Ref]*model.Definition{},
		unstored: map[model.Ref]*model.Definition{},
		wanted:   map[string][]*model.Definition{},
	}
}

// current returns the definitions that are in force, in order of kind and name.
func (d *definitions) current() []*model.Definition {
	byRef := maps.Clone(d.stored)
	maps.Copy(byRef, d.unstored)
	list := slices.DeleteFunc(slices.Collect(maps.Values(byRef)), isDeletion)
	slices.SortFunc(list, func(a, b *model.Definition) int { return a.Compare(b.Ref) })
	return list
}

func isDeletion(d *model.Definition) bool { return d.Manifest == nil }

// Define adds or replaces definitions together. A definition without a Manifest removes the one of its name.
// Of two stored revisions the later one stays, in whatever order they come.
func (w Writer) Define(list ...*model.Definition) {
	d := &w.begin().definitions
	defer w.end()
	d.changed = true
	for _, definition := range list {
		old := d.stored[definition.Ref]
		switch {
		case definition.Revision == 0 && isDeletion(definition):
			delete(d.unstored, definition.Ref)
		case definition.Revision == 0:
			d.unstored[definition.Ref] = definition
		case old == nil || old.Revision < definition.Revision:
			d.stored[definition.Ref] = definition
		}
	}
}

// SetStoredDefinitions makes these the only stored definitions, whatever their
// revisions. A database that has lost commits gives out the same revisions again.
func (w Writer) SetStoredDefinitions(list []*model.Definition) {
	d := &w.begin().definitions
	defer w.end()
	stored := make(map[model.Ref]*model.Definition, len(list))
	for _, definition := range list {
		stored[definition.Ref] = definition
		// Keeping the old value spares matching every device against the class again.
		old := d.stored[definition.Ref]
		if old != nil && old.SameRevision(definition) {
			stored[definition.Ref] = old
		}
	}
	d.stored = stored
	d.changed = true
}

// StoredDefinitions returns the stored definitions that are not deleted, including hidden ones, in no order.
func (c *Cache) StoredDefinitions() []*model.Definition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.definitions.stored)), isDeletion)
}

// SetWantedDefinitions records the definitions that an owner asks for, so that DefinitionClashes can find those it lacks.
func (c *Cache) SetWantedDefinitions(owner string, list []*model.Definition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.definitions.wanted[owner] = list
}

// DefinitionClashes returns the wanted definitions whose names are stored for another owner, in order of kind and name.
func (c *Cache) DefinitionClashes() []model.DefinitionClash {
	c.mu.Lock()
	defer c.mu.Unlock()

	var clashes []model.DefinitionClash
	for owner, list := range c.definitions.wanted {
		for _, wanted := range list {
			stored := c.definitions.stored[wanted.Ref]
			if stored != nil && !isDeletion(stored) && model.OwnerOf(stored.Source) != owner {
				clashes = append(clashes, model.DefinitionClash{Ref: wanted.Ref, Source: wanted.Source, StoredSource: stored.Source})
			}
		}
	}
	slices.SortFunc(clashes, func(a, b model.DefinitionClash) int {
		return cmp.Or(a.Compare(b.Ref), cmp.Compare(a.Source, b.Source))
	})
	return clashes
}

// Definition returns a definition that is in force, or nil.
func (s Snapshot) Definition(ref model.Ref) *model.Definition {
	i, found := slices.BinarySearchFunc(s.Definitions, ref, func(d *model.Definition, ref model.Ref) int { return d.Compare(ref) })
	if !found {
		return nil
	}
	return s.Definitions[i]
}
