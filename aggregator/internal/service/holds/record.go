package holds

import (
	"errors"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/model"
)

// State says whether a hold keeps room, or why it no longer does. The store keeps these words.
type State string

// A hold is Active until each of its pods has started or ended, its owner releases it, or its time runs out.
const (
	Active    State = "active"
	Fulfilled State = "fulfilled"
	Released  State = "released"
	Expired   State = "expired"
)

// Terms says who takes a hold, and for how long.
type Terms struct {
	Owner          string
	IdempotencyKey string
	// Digest tells apart two requests that have the same idempotency key.
	Digest []byte
	TTL    time.Duration
	// CreatedBy is the caller's name. It is empty for a hold that the extender takes.
	CreatedBy string
}

// Proposal is a hold that the store is asked to commit.
type Proposal struct {
	Terms
	Plan *model.Plan
	// Quota is the quota of the caller that CreatedBy names.
	Quota Quota
	// Advice is the advice that the plan was made from. It is nil for a hold that the extender takes.
	Advice *placement.Advice
}

// Record is a hold as the store has it. Its times are by the database's clock.
type Record struct {
	Terms
	Serial    int64
	ID        string
	State     State
	CreatedAt time.Time
	ExpiresAt time.Time
	// EndedAt is zero while the hold is active.
	EndedAt time.Time
	Pods    int
	// Waiting counts the pods that have neither been reported by their nodes nor ended.
	Waiting int
	// PodsUsingResources counts the hold's grants that have not ended.
	PodsUsingResources int
	// Nodes has each node of the hold once, in order of name.
	Nodes []string
	// LostPlaces is in the order of the hold's pods.
	LostPlaces []model.LostPlace
	// EncodedAdvice is the stored advice, which only the edge can read. Only Store.Hold and Store.HoldByKey set it.
	EncodedAdvice []byte
}

// Filter narrows a list of holds. An empty Owner or Node matches every hold.
type Filter struct {
	Owner string
	Node  string
	// IncludeEnded adds the holds that have ended. A hold whose pods still use its resources is always listed.
	IncludeEnded bool
}

// Quota bounds one caller's active holds.
type Quota struct{ Holds, Pods int }

// ErrOverQuota refuses a hold that would exceed its caller's quota.
var ErrOverQuota = errors.New("one caller can hold only so much")
