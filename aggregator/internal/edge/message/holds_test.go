package message

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/holds"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestHoldHasItsStoredAdviceOnlyWhereTheAPISaysSo(t *testing.T) {
	stored := &headroomv1.Advice{Verdict: headroomv1.Verdict_VERDICT_FITS}
	encoded, _ := proto.Marshal(stored)
	record := &holds.Record{
		Terms:              holds.Terms{Owner: "me", IdempotencyKey: "k", TTL: time.Minute, CreatedBy: "ann"},
		ID:                 "h",
		State:              holds.Released,
		CreatedAt:          time.Unix(1, 0),
		ExpiresAt:          time.Unix(3, 0),
		EndedAt:            time.Unix(2, 0),
		Pods:               3,
		Waiting:            2,
		PodsUsingResources: 1,
		Nodes:              []string{"a"},
		LostPlaces:         []model.LostPlace{{Pod: "p", Node: "a", Reason: "why"}},
		EncodedAdvice:      encoded,
	}
	want := &headroomv1.Hold{
		Id: "h", Owner: "me", IdempotencyKey: "k", CreatedBy: "ann",
		State:     headroomv1.HoldState_HOLD_STATE_RELEASED,
		CreatedAt: &timestamppb.Timestamp{Seconds: 1},
		EndedAt:   &timestamppb.Timestamp{Seconds: 2},
		ExpiresAt: &timestamppb.Timestamp{Seconds: 3},
		Ttl:       &durationpb.Duration{Seconds: 60},
		Pods:      3, Waiting: 2, PodsUsingResources: 1,
		Nodes:      []string{"a"},
		LostPlaces: []*headroomv1.LostPlace{{Pod: "p", Node: "a", Reason: "why"}},
	}
	repeated, err := CreateHoldResponse(holds.Result{Hold: record})
	wantResponse := &headroomv1.CreateHoldResponse{Hold: want, Advice: stored}
	if diff := cmp.Diff(wantResponse, repeated, protocmp.Transform()); diff != "" || err != nil {
		t.Error(err, diff)
	}
	want.Advice = stored
	whole, err := HoldWithAdvice(record)
	if diff := cmp.Diff(want, whole, protocmp.Transform()); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

func TestDigestOfAHoldRequestCoversItsWorkloadAndID(t *testing.T) {
	workload := &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{{Containers: []*headroomv1.ContainerSpec{{}}}}}
	got, err := ParseHoldRequest(&headroomv1.CreateHoldRequest{Request: workload, Id: "h", Owner: "me"})
	want := sha256.Sum256([]byte("\x0a\x02\x32\x00h"))
	if err != nil || !bytes.Equal(got.Digest, want[:]) || got.TTL != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestHoldCannotBeTakenInThePast(t *testing.T) {
	workload := &headroomv1.PlacementRequest{Pods: []*headroomv1.PodSpec{{Containers: []*headroomv1.ContainerSpec{{}}}}, Options: &headroomv1.PlacementOptions{At: "1h"}}
	_, err := ParseHoldRequest(&headroomv1.CreateHoldRequest{Request: workload, Owner: "me"})
	if !errors.Is(err, service.ErrInvalid) || err.Error() != "options.at: room can be held only now" {
		t.Errorf("got %v", err)
	}
}
