package vgpu

import (
	"fmt"
	"strings"
)

// unreadable replaces an annotation that cannot be read, whose text could hold anything.
const unreadable = "unreadable"

// Renamed returns annotations that describe the same cards, with each UUID and model passed through rename.
func (a NodeAnnotations) Renamed(rename func(string) string) NodeAnnotations {
	var renamed NodeAnnotations
	for _, c := range a.Cards() {
		uuid := rename(c.Uuid)
		model := strings.NewReplacer(",", " ", ":", " ").Replace(rename(c.Model))
		mode := "hami-core"
		if c.Mig {
			mode = "mig"
		}
		switch {
		case c.Uuid == "" && c.Resource == HAMi.Cards:
			renamed.HAMiCards = unreadable
		case c.Uuid == "":
			renamed.VolcanoCards = unreadable
		case c.Resource == HAMi.Cards:
			renamed.HAMiCards += fmt.Sprintf("%s,%d,%d,%d,%s,0,%t,0,%s:", uuid, c.Slots, c.MemoryMib, c.Cores, model, !c.Unhealthy, mode)
		default:
			renamed.VolcanoCards += fmt.Sprintf("%s,%d,%d,%s,%t,%s:", uuid, c.Slots, c.MemoryMib, model, !c.Unhealthy, mode)
		}
		if c.Cordoned {
			renamed.HAMiCordon += uuid + ","
		}
	}
	return renamed
}

// Renamed returns annotations that describe the same parts of cards, with each UUID passed through rename.
func (a PodAnnotations) Renamed(rename func(string) string) PodAnnotations {
	var text strings.Builder
	for _, entries := range a.byContainer() {
		for _, v := range entries {
			fmt.Fprintf(&text, "%s,NVIDIA,%d,%d:", rename(v.Card), v.MemoryMib, v.Cores)
		}
		text.WriteString(";")
	}
	if a.HAMiAssigned != "" {
		return PodAnnotations{HAMiAssigned: text.String()}
	}
	return PodAnnotations{VolcanoAssigned: text.String()}
}
