package rules

import "github.com/headroom/headroom/aggregator/internal/model/reason"

// This file has the reasons of the rule ResourceQuota.

// QuotaExceeded means that a ResourceQuota has too little left.
type QuotaExceeded struct {
	Quota, Resource string
	// Unit is the resource in whose units the amounts are. Used includes the request's earlier pods.
	Unit             string
	Need, Used, Hard int64
}

// RefusalKind implements reason.Cause.
func (QuotaExceeded) RefusalKind() reason.RefusalKind { return reason.RefusedQuota }

// QuotaNeedsAmount means that a ResourceQuota counts a request or a limit that a container lacks.
type QuotaNeedsAmount struct{ Quota, Container, Resource string }

// RefusalKind implements reason.Cause.
func (QuotaNeedsAmount) RefusalKind() reason.RefusalKind { return reason.RefusedQuota }

// QuotaUseNotKept means that history does not tell how much of a quota was used.
type QuotaUseNotKept struct{ Quota string }

// DoubtKind implements reason.Doubt.
func (QuotaUseNotKept) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }

// QuotaMayRefuseObject means that a quota on the number of objects has too little left if the workload makes new ones.
type QuotaMayRefuseObject struct {
	Quota, Resource string
	Hard            int64
}

// DoubtKind implements reason.Doubt.
func (QuotaMayRefuseObject) DoubtKind() reason.DoubtKind { return reason.DoubtStateUnknown }
