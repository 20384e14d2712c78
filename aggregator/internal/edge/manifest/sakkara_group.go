package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	sakkaraGroupLabel      = "sakkara.group"
	sakkaraNameLabel       = "sakkara.group.name"
	sakkaraSizeLabel       = "sakkara.group.size"
	sakkaraConstraintLabel = "sakkara.group.constraint."
)

var sakkaraSettings = []string{"type", "hard", "partitions", "min", "max", "factor"}

// sakkaraConstraints maps each level's name to the level's settings, as text.
type sakkaraConstraints map[string]map[string]string

func (r *requestReader) addSakkaraGroup(o Object) *Error {
	data, bad := o.configMapData()
	if bad != nil {
		return bad
	}
	g := r.group(sakkaraGroupLabel, o.Namespace, cmp.Or(data["name"], o.Name), o.Place)
	if g.defined {
		return badField("data.name", "an earlier ConfigMap defines group %q too", clip(g.gang.Name))
	}
	g.defined = true
	g.place = o.Place
	g.sizePath = "data.size"
	for _, key := range slices.Sorted(maps.Keys(data)) {
		// Sakkara writes its results into the ConfigMap too, so only a key that resembles "constraints" gets a note.
		if key != "constraints" && strings.HasPrefix(strings.ToLower(key), "constr") {
			r.note(o.Place, unknownNotes([]string{member("data", key)})...)
		}
	}
	g.size, bad = parsePositive(data["size"], g.sizePath)
	if bad != nil {
		return bad
	}
	constraints, bad := parseSakkaraConstraints(data["constraints"], "data.constraints")
	if bad != nil {
		return bad
	}
	return r.constrain(g, constraints, func(level, setting string) string { return member(member("data.constraints", level), setting) })
}

func parsePositive(text, path string) (int, *Error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	switch {
	case text == "":
		return 0, badField(path, "missing")
	case err != nil || number < 1:
		return 0, wrongType(path, "a whole number from 1", text)
	}
	return int(number), nil
}

func parseSakkaraConstraints(text, path string) (sakkaraConstraints, *Error) {
	constraints := sakkaraConstraints{}
	if strings.TrimSpace(text) == "" {
		return constraints, nil
	}
	levels, bad := jsonMembers([]byte(text), path)
	for _, level := range levels {
		settings, bad := jsonMembers(level.value, member(path, level.name))
		if bad != nil {
			return nil, bad
		}
		constraints[level.name] = map[string]string{}
		for _, setting := range settings {
			if value, _ := parseTree(setting.value); value != nil {
				constraints[level.name][setting.name] = fmt.Sprint(value)
			}
		}
	}
	return constraints, bad
}

func (r *requestReader) joinSakkara(set podSet) *Error {
	g := r.group(sakkaraGroupLabel, set.pod.Namespace, set.labels[sakkaraNameLabel], set.place)
	g.sakkara = true
	own := definingLabels(set)
	switch {
	case len(own) == 0:
	case g.labelled == nil:
		g.labelled = &set
	case !maps.Equal(own, definingLabels(*g.labelled)):
		return badField(set.labelPath, "give group %q another size or other constraints than those of %s do", clip(g.gang.Name), clip(g.labelled.pod.Name))
	}
	return g.join(set)
}

func definingLabels(set podSet) map[string]string {
	labels := maps.Clone(set.labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return key != sakkaraSizeLabel && !strings.HasPrefix(key, sakkaraConstraintLabel)
	})
	return labels
}

// defineByLabels reads the form of a Sakkara group that has no ConfigMap.
func (r *requestReader) defineByLabels(g *group) (bad *Error) {
	switch {
	case g.defined && g.labelled != nil:
		r.note(g.labelled.place, "the group's ConfigMap gives its size and constraints, so the labels that do are left out")
		return nil
	case g.defined:
		return nil
	case g.labelled == nil:
		r.note(g.place, fmt.Sprintf("this file has no ConfigMap for group %q; the gang is the pods given, without constraints", clip(g.gang.Name)))
		return nil
	}
	path := g.labelled.labelPath + "."
	g.place = g.labelled.place
	g.sizePath = path + sakkaraSizeLabel
	constraints := sakkaraConstraints{}
	labels := definingLabels(*g.labelled)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key == sakkaraSizeLabel {
			g.size, bad = parsePositive(labels[key], g.sizePath)
			if bad != nil {
				return bad
			}
			continue
		}
		setting, level, _ := strings.Cut(strings.TrimPrefix(key, sakkaraConstraintLabel), ".")
		if level == "" {
			return badField(path+clip(key), "must end in a setting and a level, such as type.rack")
		}
		if constraints[level] == nil {
			constraints[level] = map[string]string{}
		}
		constraints[level][setting] = labels[key]
	}
	return r.constrain(g, constraints, func(level, setting string) string {
		return path + sakkaraConstraintLabel + member(clip(setting), level)
	})
}

func (r *requestReader) constrain(g *group, constraints sakkaraConstraints, pathOf func(level, setting string) string) *Error {
	for _, level := range slices.Sorted(maps.Keys(constraints)) {
		c, bad := sakkaraConstraint(level, constraints[level], func(setting string) string { return pathOf(level, setting) })
		if bad != nil {
			return bad
		}
		if c.Hard && cmp.Or(c.Partitions, c.Min, c.Max, c.Factor) != nil {
			c.Partitions = nil
			c.Min = nil
			c.Max = nil
			c.Factor = nil
			r.note(g.place, pathOf(level, "hard")+": switches off partitions, min, max and factor, as it does in Sakkara")
		}
		g.gang.Constraints = append(g.gang.Constraints, c)
	}
	return checkConstraints(g.gang.Constraints, "constraints")
}

func sakkaraConstraint(level string, settings map[string]string, pathOf func(setting string) string) (*headroomv1.LevelConstraint, *Error) {
	c := &headroomv1.LevelConstraint{Level: level}
	numbers := map[string]**int32{"partitions": &c.Partitions, "min": &c.Min, "max": &c.Max, "factor": &c.Factor}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		var bad *Error
		text := settings[setting]
		switch {
		case setting == "type" && text == "pack":
			c.Type = headroomv1.Distribution_DISTRIBUTION_PACK
		case setting == "type" && text == "spread":
			c.Type = headroomv1.Distribution_DISTRIBUTION_SPREAD
		case setting == "type":
			bad = wrongType(pathOf(setting), "pack or spread", text)
		case setting == "hard":
			c.Hard, bad = parseBool(text, pathOf(setting))
		case numbers[setting] != nil:
			var number int
			number, bad = parsePositive(text, pathOf(setting))
			*numbers[setting] = new(int32(number))
		default:
			bad = unknownField(pathOf(setting), sakkaraSettings)
		}
		if bad != nil {
			return nil, bad
		}
	}
	return c, checkConstraint(c, pathOf)
}

func parseBool(text, path string) (bool, *Error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, wrongType(path, "true or false", text)
	}
	return value, nil
}
