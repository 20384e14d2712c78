package kubelet_test

import (
	"testing"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
)

func TestCopiesThatTheTotalsAllow(t *testing.T) {
	pod := kubelet.NewPod(nil, amount.Map{amount.CPU: 2000})
	for name, test := range map[string]struct {
		least, most, leaving int64
		sure, possible       int
	}{
		"exact requests":                     {least: 3000, most: 3000, sure: 3, possible: 3},
		"estimated requests":                 {least: 2000, most: 6000, sure: 2, possible: 4},
		"a full node with a terminating pod": {least: 10000, most: 10000, leaving: 4000, possible: 2},
	} {
		totals := kubelet.NewTotals(amount.Map{amount.Pods: 110, amount.CPU: 10000})
		cpus := func(milliCPUs int64) []kubelet.Request {
			return []kubelet.Request{{Resource: amount.CPU, Amount: milliCPUs}}
		}
		totals.Add(cpus(test.least-test.leaving), cpus(test.most-test.least), false)
		totals.Add(cpus(test.leaving), nil, true)
		sure, possible := totals.Copies(pod.Requests(), nil, 100)
		expect(t, name+": sure", sure, test.sure)
		expect(t, name+": possible", possible, test.possible)
		expect(t, name+": one pod is covered", totals.Cover(pod), test.sure > 0)
	}
}
