package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxShapes bounds both the series and the work, since each shape is admitted to every node until it is full.
const maxShapes = 32

var (
	shapePodsDesc = prometheus.NewDesc("headroom_shape_pods",
		"How many more pods of a configured shape there is room for, by verdict: fits or may_fail. Each shape is counted alone.", []string{"shape", "verdict"}, nil)
	shapeCountedDesc = prometheus.NewDesc("headroom_shape_counted",
		"1 if a configured shape could be counted, and 0 for an error that the log has.", []string{"shape"}, nil)
)

// Shapes has a request of one pod under each name.
type Shapes map[string]*headroomv1.PlacementRequest

// NewShapes makes one of each pod, and of each gang's workers.
func NewShapes(requests []*headroomv1.PlacementRequest) (Shapes, error) {
	shapes := Shapes{}
	for _, request := range requests {
		if err := shapes.addAll(proto.CloneOf(cmp.Or(request, &headroomv1.PlacementRequest{}))); err != nil {
			return nil, err
		}
	}
	return shapes, nil
}

func (s Shapes) addAll(request *headroomv1.PlacementRequest) error {
	if err := manifest.Check(request); err != nil {
		return err
	}
	pods := request.GetPods()
	for _, gang := range request.GetGangs() {
		workers := gang.GetWorkers()
		workers.Name = cmp.Or(gang.GetName(), workers.GetName())
		pods = append(pods, workers)
	}
	if len(pods) == 0 {
		return errors.New("a claim alone is no shape; add the pod that uses it")
	}
	for _, pod := range pods {
		name := pod.GetName()
		switch {
		case name == "":
			return errors.New("a pod has no name, which its metrics need")
		case s[name] != nil:
			return fmt.Errorf("two are named %.253q", name)
		case request.GetOptions().GetAt() != "":
			return fmt.Errorf("%.253q has options.at, but is counted on the fleet as it stands", name)
		case len(s) == maxShapes:
			return fmt.Errorf("%.253q is past the limit of %d", name, maxShapes)
		}
		s[name] = &headroomv1.PlacementRequest{
			Pods:           []*headroomv1.PodSpec{pod},
			ResourceClaims: request.GetResourceClaims(),
			Options:        &headroomv1.PlacementOptions{Candidates: request.GetOptions().GetCandidates(), Alignment: request.GetOptions().GetAlignment()},
		}
	}
	return nil
}

func (s Shapes) count(ctx context.Context, advisor *advice.Service, gauge gaugeFunc) (failures error) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fits, err := advisor.CountFits(ctx, s[name])
		gauge(shapeCountedDesc, oneIf(err == nil), name)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("shape %q: %w", name, err))
			continue
		}
		room := fits.GetPods()[0]
		gauge(shapePodsDesc, float64(room.GetCount()), name, "fits")
		gauge(shapePodsDesc, float64(room.GetPossible()-room.GetCount()), name, "may_fail")
	}
	return failures
}
