package message

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

var holdStates = map[holds.State]headroomv1.HoldState{
	holds.Active:    headroomv1.HoldState_HOLD_STATE_ACTIVE,
	holds.Fulfilled: headroomv1.HoldState_HOLD_STATE_FULFILLED,
	holds.Released:  headroomv1.HoldState_HOLD_STATE_RELEASED,
	holds.Expired:   headroomv1.HoldState_HOLD_STATE_EXPIRED,
}

// ParseHoldRequest checks and converts a request for a hold, and computes its digest.
func ParseHoldRequest(request *headroomv1.CreateHoldRequest) (holds.Request, error) {
	query, err := ParseQuery(request.GetRequest())
	if err != nil {
		return holds.Request{}, err
	}
	if request.GetRequest().GetOptions().GetAt() != "" {
		return holds.Request{}, service.Mark(service.ErrInvalid, errors.New("options.at: room can be held only now"))
	}
	// Digests are stored, so another encoding would make the repeat of an earlier request look like a new request.
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request.GetRequest())
	if err != nil {
		return holds.Request{}, service.Mark(service.ErrInvalid, err)
	}
	digest := sha256.Sum256(append(encoded, request.GetId()...))
	return holds.Request{
		Query:          query,
		ID:             request.GetId(),
		Owner:          request.GetOwner(),
		IdempotencyKey: request.GetIdempotencyKey(),
		Digest:         digest[:],
		TTL:            ParseHoldTTL(request.GetTtl()),
		AllowMayFail:   request.GetAllowMayFail(),
	}, nil
}

// ParseHoldTTL returns nil if a request has no TTL.
func ParseHoldTTL(ttl *durationpb.Duration) *time.Duration {
	if ttl == nil {
		return nil
	}
	return new(ttl.AsDuration())
}

// ParseHoldFilter returns the filter of a request for a list of holds.
func ParseHoldFilter(request *headroomv1.ListHoldsRequest) holds.Filter {
	return holds.Filter{Owner: request.GetOwner(), Node: request.GetNode(), IncludeEnded: request.GetEnded()}
}

// Hold converts a hold, and leaves out its advice.
func Hold(record *holds.Record) *headroomv1.Hold {
	hold := &headroomv1.Hold{
		Id:                 record.ID,
		Owner:              record.Owner,
		IdempotencyKey:     record.IdempotencyKey,
		State:              holdStates[record.State],
		CreatedAt:          timestamppb.New(record.CreatedAt),
		ExpiresAt:          timestamppb.New(record.ExpiresAt),
		Ttl:                durationpb.New(record.TTL),
		Pods:               int32(record.Pods),
		Waiting:            int32(record.Waiting),
		Nodes:              record.Nodes,
		CreatedBy:          record.CreatedBy,
		PodsUsingResources: int32(record.PodsUsingResources),
	}
	if !record.EndedAt.IsZero() {
		hold.EndedAt = timestamppb.New(record.EndedAt)
	}
	for _, place := range record.LostPlaces {
		hold.LostPlaces = append(hold.LostPlaces, &headroomv1.LostPlace{Pod: place.Pod, Node: place.Node, Reason: place.Reason})
	}
	return hold
}

// HoldWithAdvice converts a hold together with its stored advice.
func HoldWithAdvice(record *holds.Record) (*headroomv1.Hold, error) {
	stored, err := decodeHoldAdvice(record)
	if err != nil {
		return nil, err
	}
	hold := Hold(record)
	hold.Advice = stored
	return hold, nil
}

// CreateHoldResponse converts the result of a request for a hold. A repeated request gets the stored advice of its hold.
func CreateHoldResponse(result holds.Result) (*headroomv1.CreateHoldResponse, error) {
	if result.Hold == nil {
		return &headroomv1.CreateHoldResponse{Advice: Advice(result.Advice)}, nil
	}
	if result.Advice != nil {
		return &headroomv1.CreateHoldResponse{Advice: Advice(result.Advice), Hold: Hold(result.Hold)}, nil
	}
	stored, err := decodeHoldAdvice(result.Hold)
	if err != nil {
		return nil, err
	}
	return &headroomv1.CreateHoldResponse{Advice: stored, Hold: Hold(result.Hold)}, nil
}

// ListHoldsResponse converts one page of holds.
func ListHoldsResponse(records []*holds.Record, nextPageToken string) *headroomv1.ListHoldsResponse {
	response := &headroomv1.ListHoldsResponse{NextPageToken: nextPageToken}
	for _, record := range records {
		response.Holds = append(response.Holds, Hold(record))
	}
	return response
}

// decodeHoldAdvice returns nil for a hold that the extender took, since such a hold has no advice.
func decodeHoldAdvice(record *holds.Record) (*headroomv1.Advice, error) {
	if record.EncodedAdvice == nil {
		return nil, nil
	}
	stored := &headroomv1.Advice{}
	if err := proto.Unmarshal(record.EncodedAdvice, stored); err != nil {
		return nil, service.Mark(service.ErrUnavailable, fmt.Errorf("read a hold: %w", err))
	}
	return stored, nil
}
