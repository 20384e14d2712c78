package diagnosis

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/service/servicetest"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// fakeStore has one rejected pod, of the Job "train".
type fakeStore struct{}

func (fakeStore) Incident(context.Context, int64) (*headroomv1.Incident, error) {
	return &headroomv1.Incident{Id: 7, Pod: "train-0", Workload: "Job/train", Node: "a"}, nil
}

func (f fakeStore) Failures(ctx context.Context, _, _ string, _ int) ([]*headroomv1.Incident, error) {
	incident, err := f.Incident(ctx, 7)
	return []*headroomv1.Incident{incident}, err
}

func TestDeletedPodIsExplainedFromItsIncident(t *testing.T) {
	s := New(cluster.New(time.Now, time.Minute), fakeStore{}, servicetest.Healthy{}, "watch a cluster")
	got, err := s.Explain(t.Context(), &headroomv1.ExplainRequest{Kind: "job", Name: "train"})
	if err != nil || len(got.GetPods()) != 1 {
		t.Fatalf("got %v, %v", got, err)
	}
	if pod := got.GetPods()[0]; !pod.GetDeleted() || pod.GetIncident() != 7 || pod.GetState() != headroomv1.PodState_POD_STATE_REJECTED {
		t.Errorf("got %v", pod)
	}
	_, err = s.Explain(t.Context(), &headroomv1.ExplainRequest{Kind: "deployment", Name: "train"})
	if !errors.Is(err, service.ErrNotFound) || !strings.HasSuffix(err.Error(), "watch a cluster") {
		t.Errorf("another kind: got %v", err)
	}
}
