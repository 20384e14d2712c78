//go:build linux

// Package runc compares the built exporter with runc, on real containers.
package runc

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/e2e/internal/programs"
	"github.com/headroom/headroom/e2e/internal/scrape"
	"github.com/headroom/headroom/internal/cpuset"
)

func TestExporterAgreesWithRunc(t *testing.T) {
	programs.Tool(t, "runc", "runc")
	if os.Geteuid() != 0 {
		programs.Skip(t, "only root can give containers cpusets")
	}
	online := onlineCPUs(t)
	if online.Len() < 2 {
		programs.Skip(t, "pinning needs two CPUs")
	}
	// Started first, so it has to notice each container.
	address := programs.Start(t, "headroom-exporter", "--owner-metrics=all", "--web.listen-address", "127.0.0.1:0").Await(`msg=serving address=(\S+)`)[0]
	if len(scrape.Get(t, address).Lines(`headroom_container_info|headroom_kubelet_info`)) > 0 {
		programs.Skip(t, "other containers or a kubelet on this host would share the CPUs")
	}
	await := func(want map[string]float64) (page scrape.Page) {
		t.Helper()
		programs.Eventually(t, func() error {
			page = scrape.Get(t, address)
			return page.Check(want)
		})
		return page
	}
	first := strconv.Itoa(online.First())
	second := strconv.Itoa(online.Minus(cpuset.Of(online.First())).First())
	all := float64(online.Len())

	solo := startContainer(t, "solo", first)
	left := startContainer(t, "left", second)
	right := startContainer(t, "right", second)
	page := await(map[string]float64{
		solo.cpusIn("exclusive"): 1, left.cpusIn("pooled"): 1, right.cpusIn("pooled"): 1,
		nodeCPUs("exclusive"): 1, nodeCPUs("pooled"): 1, nodeCPUs("shared"): all - 2,
		`headroom_cpu_pool_containers{cpu_pool="` + second + `"}`: 2,
		`headroom_container_info{.*runtime="runc"`:                3,
	})
	compareWithRunc(t, page, solo, left, right)
	busy, err := page.Sum(solo.series("exclusive_cpu_busy_seconds_total"))
	if used := float64(solo.statistics().CPU.Usage.Total) / 1e9; err != nil || busy < used/2 { // The kernel samples it.
		t.Errorf("the exclusive CPU was busy for %g s (%v), though its owner ran for %g s", busy, err, used)
	}

	capture := programs.Run(t, nil, "headroom-exporter", "capture")
	replay := programs.Run(t, bytes.NewBufferString(capture.Stdout), "headroom-exporter", "--once", "--owner-metrics=all", "--from", "-")
	const still = `headroom_(numa_cpus|cpu_pool|container_(info|cpus|cpu_usage|cpu_throttled))`
	if diff := cmp.Diff(page.Lines(still), scrape.Page(replay.Stdout).Lines(still)); diff != "" {
		t.Errorf("a capture tells another story (-live +capture):\n%s%s%s", diff, capture.Stderr, replay.Stderr)
	}
	compareWithRunc(t, scrape.Page(replay.Stdout), solo, left, right)

	left.runc("update", "--cpuset-cpus", first)
	page = await(map[string]float64{solo.cpusIn("pooled"): 1, left.cpusIn("pooled"): 1, right.cpusIn("exclusive"): 1})
	compareWithRunc(t, page, solo, left, right)

	// A container that may run anywhere leaves nobody a CPU of their own.
	roaming := startContainer(t, "roaming", "")
	page = await(map[string]float64{roaming.cpusIn("shared"): all, right.cpusIn("shared"): 1, nodeCPUs("shared"): all, "headroom_shared_pool_cpus": all})
	compareWithRunc(t, page, solo, left, right, roaming)

	roaming.remove()
	left.remove()
	page = await(map[string]float64{solo.cpusIn("exclusive"): 1, right.cpusIn("exclusive"): 1, nodeCPUs("exclusive"): 2})
	if strings.Contains(string(page), left.id) || strings.Contains(string(page), roaming.id) {
		t.Errorf("removed containers are still there:\n%s", page)
	}
}

func compareWithRunc(t *testing.T, page scrape.Page, containers ...container) {
	t.Helper()
	for _, c := range containers {
		stats := c.statistics()
		near := func(metric string, want, tolerance float64) error {
			got, err := page.Sum(c.series(metric))
			if err == nil && (want <= 0 || math.Abs(got-want) > tolerance) {
				err = fmt.Errorf("%s of %s is %g; runc says %g, which must be more than 0", metric, c.id, got, want)
			}
			return err
		}
		// Freezing and moving a process cost it a little time, and the kernel counts memory in batches.
		err := errors.Join(
			near("cpu_usage_seconds_total", float64(stats.CPU.Usage.Total)/1e9, 0.001),
			near("cpu_throttled_seconds_total", float64(stats.CPU.Throttling.ThrottledTime)/1e9, 0.025),
			near("resident_memory_bytes", residentBytes(stats), heldBytes/16),
		)
		if cpus := stats.CPUSet.CPUs; len(cpus) > 0 {
			err = errors.Join(err, near("cpus", float64(len(cpus)), 0))
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func (c container) series(metric string) string {
	return `headroom_container_` + metric + `{namespace="",pod="",container="` + c.id + `"`
}

func (c container) cpusIn(state string) string { return c.series("cpus") + `.*state="` + state + `"` }

func nodeCPUs(state string) string { return `headroom_numa_cpus{.*state="` + state + `"` }

func onlineCPUs(t *testing.T) cpuset.Set {
	list, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		t.Fatal(err)
	}
	return cpuset.MustParse(strings.TrimSpace(string(list)))
}
