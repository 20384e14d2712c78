package whatif_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headroom/headroom/aggregator/internal/decision/capacity"
	"github.com/headroom/headroom/aggregator/internal/decision/whatif"
	"github.com/headroom/headroom/aggregator/internal/edge/samplefleet"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// This file plans purchases from the past of a history, and compares them with what its future needed.

const (
	samplesPerDay = 4
	gpusPerNode   = 8
)

// gpuHistory has, four times a day, the GPUs of each running pod.
type gpuHistory [][]int

func (h gpuHistory) peak(firstDay, days int) (peak int) {
	for _, pods := range h[firstDay*samplesPerDay : (firstDay+days)*samplesPerDay] {
		gpus := 0
		for _, count := range pods {
			gpus += count
		}
		peak = max(peak, gpus)
	}
	return peak
}

// backtest packs the pods that run at the start of a day into as few nodes as it can, and plans for some days from then.
// needed is how many more nodes the highest allocation of those days would have filled.
func (h gpuHistory) backtest(t *testing.T, today, days int) (planned whatif.PlannedNodes, needed int) {
	t.Helper()
	var packed [][]int
	free := 0
	for _, gpus := range slices.Backward(slices.Sorted(slices.Values(h[today*samplesPerDay]))) {
		if gpus > free {
			packed = append(packed, nil)
			free = gpusPerNode
		}
		packed[len(packed)-1] = append(packed[len(packed)-1], gpus)
		free -= gpus
	}
	var nodes []node
	for i, pods := range packed {
		nodes = append(nodes, typedNode("big", "r", fmt.Sprint("n", i), gpusPerNode, pods...))
	}
	start := time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	var daily []capacity.Row
	for day := max(0, today-int(capacity.ForecastSpan.Hours())/24); day < today; day++ {
		daily = append(daily, capacity.Row{Start: start.AddDate(0, 0, day), Seconds: 86400, Peak: float64(h.peak(day, 1))})
	}
	fleet := viewOf(cacheOf(nodes...))
	growth := whatif.RunningWork(fleet.Snapshot)
	var ok bool
	growth[0].Projection, ok = capacity.Project(daily, start.AddDate(0, 0, today), days-1)
	if !ok {
		t.Fatalf("day %d has too little history", today)
	}
	plan, err := whatif.PlanPurchase(t.Context(), fleet, whatif.PurchaseQuery{Days: days - 1, Growth: growth})
	if err != nil {
		t.Fatal(err)
	}
	if len(plan.Options) > 0 {
		planned = plan.Options[0].Nodes[0]
	}
	return planned, max(0, (h.peak(today, days)+gpusPerNode-1)/gpusPerNode-len(nodes))
}

// backtestScore counts the plans whose range had the truth, and adds up how far their expected counts were from it.
type backtestScore struct{ plans, inRange, tooFew, error, needed int }

func (s *backtestScore) add(planned whatif.PlannedNodes, needed int) {
	s.plans++
	s.needed += needed
	s.error += max(planned.Count-needed, needed-planned.Count)
	if needed > planned.High {
		s.tooFew++
	} else if needed >= planned.Low {
		s.inRange++
	}
}

func TestBacktestOnTheSampleFleet(t *testing.T) {
	histories := map[string]gpuHistory{}
	nodes := map[string]*headroomv1.NodeSnapshot{}
	for step := range samplefleet.Steps(1, time.Date(2026, 2, 2, 0, 30, 0, 0, time.UTC)) {
		for _, changed := range step.Changed {
			nodes[changed.GetName()] = changed
		}
		running := map[string][]int{}
		for _, n := range nodes {
			for _, pod := range n.GetPods() {
				if gpus := len(pod.GetContainers()[0].GetDevices()); gpus > 0 {
					running[n.GetLabels()[instanceType]] = append(running[n.GetLabels()[instanceType]], gpus)
				}
			}
		}
		for nodeType, pods := range running {
			histories[nodeType] = append(histories[nodeType], pods)
		}
	}
	var score backtestScore
	for _, history := range histories {
		for today := 21; today <= 23; today++ {
			score.add(history.backtest(t, today, 28-today))
		}
	}
	t.Logf("%+v", score)
	if score.plans != 9 || score.inRange < 7 {
		t.Errorf("got %+v, want the truth in the range of 7 of 9 plans", score)
	}
}

// The trace is Alibaba's cluster-trace-gpu-v2023. A pod that shares a GPU counts as having a whole one.
func TestBacktestOnThePublicTrace(t *testing.T) {
	file, err := os.Open("../../../../../shared/data/trace/openb_pod_list_default.csv")
	if err != nil {
		t.Skip("the trace is not beside the checkout")
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	const traceDays = 149
	history := make(gpuHistory, traceDays*samplesPerDay)
	for _, record := range records[1:] {
		number := func(column string) int {
			n, _ := strconv.Atoi(record[slices.Index(records[0], column)])
			return n
		}
		gpus, created, deleted := number("num_gpu"), number("creation_time"), number("deletion_time")
		for i := range history {
			at := i * 86400 / samplesPerDay
			if gpus > 0 && created <= at && at < deleted {
				history[i] = append(history[i], gpus)
			}
		}
	}
	for _, days := range []int{7, 28} {
		var score backtestScore
		for today := 28; today+days <= traceDays; today += 7 {
			score.add(history.backtest(t, today, days))
		}
		t.Logf("%d days ahead: %+v", days, score)
		if score.inRange*2 < score.plans {
			t.Errorf("%d days ahead: got %+v, want the truth in the range of half of the plans", days, score)
		}
	}
}
