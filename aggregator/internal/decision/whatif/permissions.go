package whatif

import (
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// Permission is a kind of harm that the caller accepts. None overrides a disruption budget or an annotation against eviction.
type Permission int

const (
	// MayDeleteUnownedPods lets a drain delete pods that have no controller.
	MayDeleteUnownedPods Permission = iota
	// MayDeleteLocalData lets pods lose the data of their emptyDir and hostPath volumes.
	MayDeleteLocalData
	// MayRestartGangs lets a drain stop gangs.
	MayRestartGangs
	// MayMoveHigherPriority lets pods move whatever their priority is.
	MayMoveHigherPriority
)

// Permissions is all of the harm that the caller accepts.
type Permissions []Permission

func (p Permissions) has(permission Permission) bool { return slices.Contains(p, permission) }

// effectOf returns the effect of a loss that a permission can accept.
func (p Permissions) effectOf(permission Permission) reason.DrainEffect {
	if p.has(permission) {
		return reason.Accepted
	}
	return reason.Loses
}
