package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/message"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/service/advice"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxShapes bounds both the series and the work, since each shape is admitted to every node until it is full.
const maxShapes = 32

var (
	shapePodsDesc = prometheus.NewDesc("headroom_shape_pods",
		"How many more copies of a pod from --shape would be admitted, by verdict: fits or may_fail. Each shape is counted alone.", []string{"shape", "verdict"}, nil)
	shapeCountedDesc = prometheus.NewDesc("headroom_shape_counted",
		"1 if a pod from --shape could be counted, and 0 after an error. The log has the error.", []string{"shape"}, nil)
)

// Shapes has a query for one pod under each name.
type Shapes map[string]placement.Query

// NewShapes makes one of each pod, and of each gang's workers.
func NewShapes(requests []*headroomv1.PlacementRequest) (Shapes, error) {
	shapes := Shapes{}
	for _, request := range requests {
		if err := shapes.addAll(request); err != nil {
			return nil, err
		}
	}
	return shapes, nil
}

func (s Shapes) addAll(request *headroomv1.PlacementRequest) error {
	query, err := message.ParseQuery(request)
	if err != nil {
		return err
	}
	pods := query.Pods
	for _, gang := range query.Gangs {
		gang.Workers.Name = cmp.Or(gang.Name, gang.Workers.Name)
		pods = append(pods, gang.Workers)
	}
	if len(pods) == 0 {
		return errors.New("a claim alone is no shape; add the pod that uses it")
	}
	for _, pod := range pods {
		name := pod.Name
		switch {
		case name == "":
			return errors.New("a pod has no name, which its metrics need")
		case s[name].Pods != nil:
			return fmt.Errorf("two are named %.253q", name)
		case request.GetOptions().GetAt() != "":
			return fmt.Errorf("%.253q has options.at, but is counted on the fleet as it stands", name)
		case len(s) == maxShapes:
			return fmt.Errorf("%.253q is past the limit of %d", name, maxShapes)
		}
		s[name] = placement.Query{
			Workload: workload.Workload{Pods: []*model.PodSpec{pod}, Claims: query.Claims},
			Options:  placement.Options{Candidates: query.Candidates, Alignment: query.Alignment},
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
		pod := fits.Pods[0]
		gauge(shapePodsDesc, float64(pod.Sure), name, "fits")
		gauge(shapePodsDesc, float64(pod.Possible-pod.Sure), name, "may_fail")
	}
	return failures
}
