// Package trace reads nodes and pods from CSV files with the columns of Alibaba's GPU trace of 2023.
package trace

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/edge/replay"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	modelLabel = "headroom.dev/gpu-model"
	mebibyte   = 1 << 20
	maxSeconds = 1 << 52
)

// Reader reads the two files of one trace. The zero value is ready.
type Reader struct {
	// models numbers the GPU models, since not every name can be a label's value.
	models map[string]string
}

func (t *Reader) label(model string) string {
	if t.models == nil {
		t.models = map[string]string{}
	}
	if t.models[model] == "" {
		t.models[model] = strconv.Itoa(len(t.models))
	}
	return t.models[model]
}

// Nodes reads a list of nodes. source names it in errors.
func (t *Reader) Nodes(r io.Reader, source string) (nodes []replay.Node, _ error) {
	s, err := openSheet(r, source, []string{"sn", "cpu_milli", "memory_mib", "gpu"}, []string{"model"})
	if err != nil {
		return nil, err
	}
	rows := map[string]int{}
	for name := range namedRows(s, "sn") {
		if err := model.CheckName(name); err != nil {
			s.fail("sn", "%v", err)
		} else if row, twice := rows[name]; twice {
			s.fail("sn", "%q is the node of row %d too", name, row)
		}
		rows[name] = s.line
		nodes = append(nodes, replay.Node{
			Name:        name,
			Allocatable: cpuAndMemory(s),
			SharedGPUs:  int(s.number("gpu", model.MaxDevices)),
			Labels:      map[string]string{modelLabel: t.label(s.text("model"))},
		})
	}
	if s.err == nil && nodes == nil {
		return nil, fmt.Errorf("%s: has no nodes below its header", source)
	}
	return nodes, s.err
}

// namedRows yields the name in each row of a sheet, and skips a row of totals. Such a row must have both
// a label such as "Total" and the sum of the rows above it, since a pod may have that name too.
func namedRows(s *sheet, nameColumn string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var sum int64
		for s.next() {
			name := s.text(nameColumn)
			cpu := s.number("cpu_milli", amount.Max)
			if cpu == sum && slices.Contains([]string{"total", "totals", "grandtotal", "sum"}, normalizeTitle(name)) {
				continue
			}
			sum += cpu
			if !yield(name) {
				return
			}
		}
	}
}

func cpuAndMemory(s *sheet) map[string]string {
	return map[string]string{
		amount.CPU:    fmt.Sprint(s.number("cpu_milli", amount.Max), "m"),
		amount.Memory: fmt.Sprint(s.number("memory_mib", amount.Max/mebibyte), "Mi"),
	}
}

// Pods reads a list of pods. source names it in errors.
func (t *Reader) Pods(r io.Reader, source string) (pods []replay.Pod, _ error) {
	required := []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}
	optional := []string{"gpu_spec", "creation_time", "deletion_time"}
	s, err := openSheet(r, source, required, optional)
	if err != nil {
		return nil, err
	}
	if s.has("deletion_time") && !s.has("creation_time") {
		s.fail("deletion_time", "needs a column creation_time beside it")
	}
	for name := range namedRows(s, "name") {
		pod := replay.Pod{Spec: t.spec(s, name)}
		if s.has("creation_time") {
			pod.Arrives = time.Unix(s.number("creation_time", maxSeconds), 0)
		}
		if s.text("deletion_time") != "" {
			pod.Leaves = time.Unix(s.number("deletion_time", maxSeconds), 0)
			if pod.Leaves.Before(pod.Arrives) {
				s.fail("deletion_time", "%d is before its creation_time, %d", pod.Leaves.Unix(), pod.Arrives.Unix())
			}
		}
		pods = append(pods, pod)
	}
	return pods, s.err
}

func (t *Reader) spec(s *sheet, name string) *headroomv1.PodSpec {
	app := &headroomv1.ContainerSpec{Name: "app", Requests: cpuAndMemory(s)}
	spec := &headroomv1.PodSpec{Name: name, Containers: []*headroomv1.ContainerSpec{app}}
	if name == "" {
		s.fail("name", "is empty")
	}
	gpus := s.number("num_gpu", model.MaxDevices)
	share := s.number("gpu_milli", class.One)
	switch {
	case (gpus == 0) != (share == 0):
		s.fail("gpu_milli", "is %d where num_gpu is %d; both or neither must be 0", share, gpus)
	case gpus > 1 && share < class.One:
		s.fail("gpu_milli", "is %d, but a pod with %d GPUs takes them whole, at 1000", share, gpus)
	case gpus > 0:
		app.Limits = map[string]string{amount.ClassPrefix + replay.GPU: fmt.Sprint(gpus*share, "m")}
	}
	var models []string
	for model := range strings.SplitSeq(s.text("gpu_spec"), "|") {
		model = strings.TrimSpace(model)
		if model != "" {
			models = append(models, t.label(model))
		}
	}
	slices.Sort(models)
	if models != nil {
		spec.NodeAffinity = []*headroomv1.NodeSelectorTerm{{
			MatchExpressions: []*headroomv1.NodeSelectorRequirement{{Key: modelLabel, Operator: "In", Values: slices.Compact(models)}},
		}}
	}
	return spec
}
