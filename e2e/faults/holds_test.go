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

type step struct{ verb, id string }

// model has the ids of the active holds, in order. An outcome is whether the step's hold is active after it.
var model = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		held, s, active := strings.Fields(state.(string)), input.(step), output.(bool)
		switch {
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
}

func (h *holders) note(client int, s step, began time.Time, active bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.history = append(h.history, porcupine.Operation{ClientId: client, Input: s, Call: began.UnixNano(), Output: active, Return: time.Now().UnixNano()})
}

// insist calls either replica until one answers, and reports whether an earlier try may still take effect.
func (h *holders) insist(ctx context.Context, call func(context.Context, headroomv1.HoldServiceClient) (*headroomv1.Hold, error)) (active, doubt bool) {
	for ; ctx.Err() == nil; doubt = true {
		limited, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
		hold, err := call(limited, headroomv1.NewHoldServiceClient(h.replicas[rand.IntN(2)].conn))
		if cancel(); err == nil {
			return hold.GetState() == headroomv1.HoldState_HOLD_STATE_ACTIVE, doubt
		}
		if !slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Aborted, codes.Canceled}, status.Code(err)) {
			h.t.Errorf("a failure that invites no retry: %v", err)
			break
		}
		time.Sleep(30 * time.Millisecond)
	}
	return false, doubt
}

// run takes, reads and releases one hold after another, until going ends.
func (h *holders) run(ctx, going context.Context, client int) {
	pod := &headroomv1.PodSpec{Containers: []*headroomv1.ContainerSpec{{Limits: map[string]string{"class.headroom.dev/licence": "1"}}}}
	for turn := 0; going.Err() == nil; turn++ {
		id := fmt.Sprintf("c%d-%d", client, turn)
		// A try that got no answer may commit at any time, so its step stays open until the hold is known to be there.
		var open time.Time
		for active := false; !active && ctx.Err() == nil && (going.Err() == nil || !open.IsZero()); time.Sleep(rand.N(100 * time.Millisecond)) {
			began := time.Now()
			var doubt bool
			active, doubt = h.insist(ctx, func(ctx context.Context, c headroomv1.HoldServiceClient) (*headroomv1.Hold, error) {
				response, err := c.CreateHold(ctx, &headroomv1.CreateHoldRequest{
					Id: id, IdempotencyKey: id, Owner: "faults", Ttl: durationpb.New(time.Hour), AllowMayFail: true, Request: &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{pod}},
				})
				return response.GetHold(), err
			})
			if open.IsZero() && (doubt || active) {
				open = began
			}
			if active {
				began = open
			}
			h.note(client, step{"take", id}, began, active)
		}
		for _, verb := range []string{"read", "release", "read"} {
			if began := time.Now(); !open.IsZero() {
				active, _ := h.insist(ctx, func(ctx context.Context, c headroomv1.HoldServiceClient) (*headroomv1.Hold, error) {
					if verb == "read" {
						return c.GetHold(ctx, &headroomv1.GetHoldRequest{Id: id})
					}
					return c.ReleaseHold(ctx, &headroomv1.ReleaseHoldRequest{Id: id})
				})
				h.note(client, step{verb, id}, began, active)
			}
		}
	}
}
