package cgroups

import (
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
)

const (
	minShares = 2
	maxShares = 262144
	maxWeight = 10000
	// noMemoryLimit is below what v1 shows for "unlimited" with any page size.
	noMemoryLimit = 1 << 62
)

// Limits is what the kubelet set on a pod's cgroup. A zero field means unknown or unlimited.
type Limits struct {
	// MinShares and MaxShares bound the CPU shares, of which v2 keeps only a coarse weight.
	MinShares, MaxShares int64
	Millicpus            int64
	MemoryBytes          int64
}

// RequestedMillicpus returns the range of CPU requests that give these shares. bounded is false when the shares are
// unknown or at their maximum.
func (l Limits) RequestedMillicpus() (least, most int64, bounded bool) {
	if l.MinShares > minShares {
		least = ceilDiv(l.MinShares*1000, 1024)
	}
	most = ceilDiv((l.MaxShares+1)*1000, 1024) - 1
	bounded = l.MaxShares > 0 && l.MaxShares < maxShares
	return least, most, bounded
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

// sharesOfWeight returns the range of CPU shares that the kubelet's linear formula maps to a weight. Runtimes use
// another formula for containers, so only the weights of pod cgroups are decoded.
func sharesOfWeight(weight int64) (least, most int64) {
	first := func(weight int64) int64 { return minShares + ceilDiv((weight-1)*(maxShares-minShares), maxWeight-1) }
	return first(weight), min(maxShares, first(weight+1)-1)
}

func (w *walker) limits(folder string) (Limits, error) {
	var errs []error
	// numbers gives zero for what is missing or unlimited.
	numbers := func(controller, file string) (values [2]int64) {
		name := path.Join(Mount, controller, folder, file)
		text, _, err := w.text(name)
		errs = append(errs, err)
		first, second, _ := strings.Cut(text, " ")
		for i, field := range []string{first, second} {
			if field == "" || field == "max" || field == "-1" {
				continue
			}
			value, err := strconv.ParseUint(field, 10, 63)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %.40q is not a number", name, field))
			}
			values[i] = int64(value)
		}
		return values
	}
	var found Limits
	var quota, period int64
	if w.tree.V2 {
		if weight := numbers("", "cpu.weight")[0]; weight > 0 {
			found.MinShares, found.MaxShares = sharesOfWeight(min(weight, maxWeight))
		}
		both := numbers("", "cpu.max")
		quota = both[0]
		period = both[1]
		found.MemoryBytes = numbers("", "memory.max")[0]
	} else {
		found.MinShares = min(maxShares, numbers("cpu", "cpu.shares")[0])
		found.MaxShares = found.MinShares
		quota = numbers("cpu", "cpu.cfs_quota_us")[0]
		if quota > 0 {
			period = numbers("cpu", "cpu.cfs_period_us")[0]
		}
		found.MemoryBytes = numbers("memory", "memory.limit_in_bytes")[0]
	}
	if period > 0 && quota < math.MaxInt64/1000 {
		found.Millicpus = quota * 1000 / period
	}
	if found.MemoryBytes >= noMemoryLimit {
		found.MemoryBytes = 0
	}
	return found, errors.Join(errs...)
}
