package cgroups

// These tests compare this package with opencontainers/cgroups, which runc uses.

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	oci "github.com/opencontainers/cgroups"
	ociv1 "github.com/opencontainers/cgroups/fs"
	ociv2 "github.com/opencontainers/cgroups/fs2"
	"github.com/opencontainers/cgroups/systemd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeHost writes files below the cgroup mount of a new root folder, which the library may then read too.
func fakeHost(t *testing.T, files map[string]string) (mount string, read ReadFunc) {
	t.Helper()
	oci.TestMode = true
	t.Cleanup(func() { oci.TestMode = false })
	root := t.TempDir()
	mount = filepath.Join(root, Mount)
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Join(mount, path.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(mount, name), []byte(content), 0o644))
	}
	return mount, func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(root, name)) }
}

func TestPodSlicesAsSystemdExpandsThem(t *testing.T) {
	for slice, wantQoS := range map[string]string{
		"kubepods-pod12ab_34cd.slice":                    Guaranteed,
		"kubepods-burstable-pod12ab_34cd.slice":          Burstable,
		"kubelet-kubepods-besteffort-pod12ab_34cd.slice": BestEffort,
	} {
		expanded, err := systemd.ExpandSlice(slice)
		must(t, err)
		folder := strings.TrimPrefix(expanded, "/")
		uid, qos, isPod := podOf(folder)
		if !isPod || uid != "12ab-34cd" || qos != wantQoS {
			t.Errorf("%s: got %q, %q, %v", folder, uid, qos, isPod)
		}
		parent := path.Dir(folder)
		if IsPod(parent) || !IsGenerated(parent) {
			t.Errorf("%s should be the kubelet's cgroup, but not a pod's", parent)
		}
	}
}

func TestSharesAndWeightsHaveTheLibrarysRange(t *testing.T) {
	least, _ := sharesOfWeight(int64(oci.ConvertCPUSharesToCgroupV2Value(minShares)))
	_, most := sharesOfWeight(int64(oci.ConvertCPUSharesToCgroupV2Value(maxShares)))
	if least != minShares || most != maxShares {
		t.Errorf("the lowest and the highest weight give %d and %d shares", least, most)
	}
}

func TestUsageOnV2AgreesWithTheLibrary(t *testing.T) {
	mount, read := fakeHost(t, map[string]string{
		"db/cgroup.controllers": "cpu\n",
		"db/cpu.stat":           "usage_usec 2500000\nuser_usec 2000000\nsystem_usec 500000\nnr_throttled 3\nthrottled_usec 750000\n",
		"db/cpu.pressure":       "some avg10=0.00 avg60=0.00 avg300=0.00 total=1250000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=9\n",
	})
	manager, err := ociv2.NewManager(&oci.Cgroup{Resources: &oci.Resources{}}, filepath.Join(mount, "db"))
	must(t, err)
	stats, err := manager.Stats(&oci.StatsOptions{Controllers: oci.CPU})
	must(t, err)
	want := Usage{
		CPUSeconds:       new(float64(stats.CpuStats.CpuUsage.TotalUsage) / 1e9),
		ThrottledSeconds: new(float64(stats.CpuStats.ThrottlingData.ThrottledTime) / 1e9),
		PressureSeconds:  new(float64(stats.CpuStats.PSI.Some.Total) / 1e6),
	}
	container := Container{Path: "db", v2: true}
	if diff := cmp.Diff(want, container.Usage(read, 4096)); diff != "" {
		t.Errorf("usage (-library +ours):\n%s", diff)
	}
}

func TestUsageOnV1AgreesWithTheLibrary(t *testing.T) {
	mount, read := fakeHost(t, map[string]string{
		"cpuacct/db/cpuacct.usage":        "2500000000\n",
		"cpuacct/db/cpuacct.stat":         "user 200\nsystem 50\n",
		"cpuacct/db/cpuacct.usage_percpu": "2000000000 500000000\n",
		"cpu/db/cpu.stat":                 "nr_periods 9\nnr_throttled 3\nthrottled_time 750000000\n",
	})
	stats := oci.NewStats()
	must(t, new(ociv1.CpuacctGroup).GetStats(filepath.Join(mount, "cpuacct/db"), stats))
	must(t, new(ociv1.CpuGroup).GetStats(filepath.Join(mount, "cpu/db"), stats))
	want := Usage{
		CPUSeconds:       new(float64(stats.CpuStats.CpuUsage.TotalUsage) / 1e9),
		ThrottledSeconds: new(float64(stats.CpuStats.ThrottlingData.ThrottledTime) / 1e9),
	}
	container := Container{Path: "db"}
	if diff := cmp.Diff(want, container.Usage(read, 4096)); diff != "" {
		t.Errorf("usage (-library +ours):\n%s", diff)
	}
}
