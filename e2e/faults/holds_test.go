//go:build faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const licences = 3

// step is one operation. Its verb is take, read or release; missing for a read or
// release that found no such hold; or failover, whose id has the holds that are active afterwards.
type step struct{ verb, id string }

// model has the ids of the active holds, in order. An outcome is whether the step's hold is active after it.
var model = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		held := strings.Fields(state.(string))
		s := input.(step)
		active := output.(bool)
		switch {
		case s.verb == "failover":
			return true, s.id
		case s.verb == "take" && active:
			return len(held) < licences, strings.Join(slices.Sorted(slices.Values(append(held, s.id))), " ")
		case s.verb == "take":
			return len(held) == licences, state
		case s.verb == "release":
			return !active && slices.Contains(held, s.id), strings.Join(slices.DeleteFunc(held, func(id string) bool { return id == s.id }), " ")
		}
		return active == slices.Contains(held, s.id), state
	},
}

// holders is clients that race for the licences.
type holders struct {
	*rig
	mu      sync.Mutex
	history []porcupine.Operation
	// calling is held for reading during each call and its retries.
	calling sync.RWMutex
}

func (h *holders) note(client int, s step, began time.Time, active bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.history = append(h.history, porcupine.Operation{ClientId: client, Input: s, Call: began.UnixNano(), Output: active, Return: time.Now().UnixNano()})
}

func (h *holders) noteFailover(at time.Time, active []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	failover := step{verb: "failover", id: strings.Join(active, " ")}
	h.history = append(h.history, porcupine.Operation{ClientId: holdClients, Input: failover, Call: at.UnixNano(), Output: false, Return: at.UnixNano()})
}

// answer is what came of a call and its retries.
type answer struct {
	active bool
	// missing is set if there is no such hold.
	missing bool
	// doubt is set if an earlier try may still take effect.
	doubt bool
}

// insist calls either replica until one answers.
func (h *holders) insist(ctx context.Context, call func(context.Context, headroomv1.HoldServiceClient) (*headroomv1.Hold, error)) (got answer) {
	for ; ctx.Err() == nil; got.doubt = true {
		limited, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
		hold, err := call(limited, headroomv1.NewHoldServiceClient(h.replicas[rand.IntN(2)].conn))
		cancel()
		got.active = hold.GetState() == headroomv1.HoldState_HOLD_STATE_ACTIVE
		got.missing = status.Code(err) == codes.NotFound
		if err == nil || got.missing {
			return got
		}
		if !slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Aborted, codes.Canceled}, status.Code(err)) {
			h.t.Errorf("a failure that invites no retry: %v", err)
			break
		}
		time.Sleep(30 * time.Millisecond)
	}
	return got
}

// change reads or releases a hold, and notes the step as having begun at a time.
func (h *holders) change(ctx context.Context, client int, s step, began time.Time) {
	got := h.insist(ctx, func(ctx context.Context, c headroomv1.HoldServiceClient) (*headroomv1.Hold, error) {
		if s.verb == "read" {
			return c.GetHold(ctx, &headroomv1.GetHoldRequest{Id: s.id})
		}
		return c.ReleaseHold(ctx, &headroomv1.ReleaseHoldRequest{Id: s.id})
	})
	if got.missing {
		s.verb = "missing"
	}
	h.note(client, s, began, got.active)
}

// run takes, reads and releases one hold after another, until going ends.
func (h *holders) run(ctx, going context.Context, client int) {
	pod := &headroomv1.PodSpec{Containers: []*headroomv1.ContainerSpec{{Limits: map[string]string{"class.headroom.dev/licence": "1"}}}}
	for turn := 0; going.Err() == nil; turn++ {
		id := fmt.Sprintf("c%d-%d", client, turn)
		// A try that got no answer may commit at any time, so its step stays open until the hold is known to be there.
		var open time.Time
		for active := false; !active && ctx.Err() == nil && (going.Err() == nil || !open.IsZero()); time.Sleep(rand.N(100 * time.Millisecond)) {
			h.calling.RLock()
			began := time.Now()
			got := h.insist(ctx, func(ctx context.Context, c headroomv1.HoldServiceClient) (*headroomv1.Hold, error) {
				response, err := c.CreateHold(ctx, &headroomv1.CreateHoldRequest{
					Id: id, IdempotencyKey: id, Owner: "faults", Ttl: durationpb.New(time.Hour), AllowMayFail: true, Request: &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}},
				})
				return response.GetHold(), err
			})
			active = got.active
			if open.IsZero() && (got.doubt || active) {
				open = began
			}
			if active {
				began = open
			}
			h.note(client, step{"take", id}, began, active)
			h.calling.RUnlock()
		}
		if open.IsZero() {
			continue
		}
		for _, verb := range []string{"read", "release", "read"} {
			h.calling.RLock()
			h.change(ctx, client, step{verb, id}, time.Now())
			h.calling.RUnlock()
		}
	}
}
