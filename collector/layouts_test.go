package collector_test

import (
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const cgroupMount = "root/sys/fs/cgroup/"

// layout is where a pod's cgroup is, and its container's below that unless it starts with a slash.
type layout struct{ pod, container, qos string }

var layouts = map[string]layout{
	"cgroupfs":                {"kubepods/burstable/podUID", "ID", "Burstable"},
	"cgroupfs, Guaranteed":    {"kubepods/podUID", "ID", "Guaranteed"},
	"systemd and containerd":  {"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-podU_D.slice", "cri-containerd-ID.scope", "BestEffort"},
	"systemd, Guaranteed":     {"kubepods.slice/kubepods-podU_D.slice", "cri-containerd-ID.scope", "Guaranteed"},
	"CRI-O":                   {"kubepods.slice/kubepods-podU_D.slice", "crio-ID.scope", "Guaranteed"},
	"CRI-O and cgroupfs":      {"kubepods/podUID", "crio-ID", "Guaranteed"},
	"Docker":                  {"kubepods.slice/kubepods-podU_D.slice", "docker-ID.scope", "Guaranteed"},
	"kind":                    {"kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-podU_D.slice", "cri-containerd-ID.scope", "Burstable"},
	"kind in Docker, and k3d": {"docker/NODE/kubelet/kubepods/burstable/podUID", "ID", "Burstable"},
	"kind in Podman":          {"machine.slice/libpod-NODE.scope/container/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-podU_D.slice", "cri-containerd-ID.scope", "Guaranteed"},
	"drivers that disagree": {
		"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podU_D.slice",
		"/system.slice/CONTROLLER.service/kubepods-burstable-podU_D.slice:cri-containerd:ID", "Burstable",
	},
}

// files has one pod with a limit of 1.5 CPUs and 1 GiB, whose container "app" runs on CPUs 4-5.
func (l layout) files(version, uid string) files {
	f := node{unmanaged: true, pods: []pod{{name: "a", uid: uid, containers: []container{{}}}}, without: []string{"pods.json", cgroupMount}}.files()
	leaf := l.container
	if !path.IsAbs(leaf) {
		leaf = l.pod + "/" + leaf
	}
	put := func(controller, folder, file, content string) {
		names := strings.NewReplacer("UID", uid, "U_D", strings.ReplaceAll(uid, "-", "_"), "ID", idOf(uid, "app"), "NODE", idOf("node"), "CONTROLLER", "of-"+controller)
		f.put(path.Join(cgroupMount, controller, names.Replace(folder), file), content+"\n")
	}
	const pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=250000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=9"
	pause := strings.NewReplacer("UID", "UID", "ID", idOf("pause")).Replace(leaf)
	monitor := l.pod + "/crio-conmon-ID.scope"
	if version == "v2" {
		put("", "", "cgroup.controllers", "cpuset cpu memory")
		for folder, cpus := range map[string]string{"": "0-15", leaf: "4-5", pause: "0-15", monitor: "0-15"} {
			put("", folder, "cpuset.cpus.effective", cpus)
		}
		put("", l.pod, "cpu.max", "150000 100000")
		put("", l.pod, "cpu.weight", "59")
		put("", l.pod, "memory.max", "1073741824")
		put("", leaf, "cpu.stat", "usage_usec 3000000\nuser_usec 1\nthrottled_usec 500000")
		put("", leaf, "cpu.pressure", pressure)
		put("", leaf, "memory.numa_stat", "anon N0=4096 N1=4096\nfile N0=8192 N1=0\nanon_thp N0=7 N1=7")
		return f
	}
	for _, controller := range []string{"cpu", "cpuacct"} {
		f[cgroupMount+controller] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("cpu,cpuacct")}
	}
	for folder, cpus := range map[string]string{"": "0-15", l.pod: "0-15", leaf: "4-5", pause: "0-15", monitor: "0-15"} {
		put("cpuset", folder, "cpuset.effective_cpus", cpus)
	}
	put("cpu,cpuacct", l.pod, "cpu.cfs_quota_us", "150000")
	put("cpu,cpuacct", l.pod, "cpu.cfs_period_us", "100000")
	put("cpu,cpuacct", l.pod, "cpu.shares", "1536")
	put("memory", l.pod, "memory.limit_in_bytes", "1073741824")
	put("cpu,cpuacct", leaf, "cpuacct.usage", "3000000000")
	put("cpu,cpuacct", leaf, "cpu.stat", "nr_periods 9\nthrottled_time 500000000")
	put("memory", leaf, "memory.numa_stat", "total=1 N0=1 N1=0\nhierarchical_total=4 N0=3 N1=1")
	if version == "hybrid" {
		put("unified", "", "cgroup.controllers", "")
		put("unified", leaf, "cpu.pressure", pressure)
	}
	return f
}

func TestCgroupLayouts(t *testing.T) {
	const uid, staticPodUID = "8a99607c-6d52-4f3b-be8c-01cee6e4a7df", "b9e581a0e7d73b9012db9d127bb1127f"
	for name, l := range layouts {
		for _, version := range []string{"v1", "hybrid", "v2"} {
			t.Run(name+"/"+version, func(t *testing.T) {
				for _, uid := range []string{uid, staticPodUID} {
					c := l.files(version, uid).open(t)
					_, anonymized := capture(t, c, true)
					for _, reader := range []*collector.Collector{c, anonymized} {
						checkLayout(t, reader, l, version, uid)
					}
				}
			})
		}
	}
}

func checkLayout(t *testing.T, c *collector.Collector, l layout, version, uid string) {
	t.Helper()
	s := expect(t, c, "the account", account{"failed": "", "uids": uid})
	p := s.Pods[0]
	// The monitor and the pause container are unconfined, and must not count.
	want := "exclusive=4-5"
	if l.qos != "Guaranteed" {
		want = "shared=4-5"
	}
	assertEqual(t, "QoS, limits, CPUs and pool", []any{l.qos, map[string]string{"cpu": "1500m", "memory": "1Gi"}, want, "4-5"},
		[]any{p.QosClass, p.Limits, states(p.Containers[0].Cpus), p.Containers[0].GetEnforcedCpus()})
	used := collector.OwnerUsage{
		Namespace: p.Namespace, Pod: p.Name, Container: p.Containers[0].Name,
		CPU:      collector.CPUUsage{Seconds: new(3.0), ThrottledSeconds: new(0.5), PressureSeconds: new(0.25)},
		Resident: []collector.ResidentMemory{{NUMANode: 0, Bytes: 12288}, {NUMANode: 1, Bytes: 4096}},
	}
	if version == "v1" {
		used.CPU.PressureSeconds = nil
	}
	assertEqual(t, "usage", used, c.Usage().Owners[0])
}

func TestContainerCgroups(t *testing.T) {
	p := pinned("a", "2-3")
	base := func() files { return node{pods: []pod{p}}.files().without(p.leaf("app")) }
	other := "root/sys/fs/cgroup/docker/" + idOf("kind") + "/"
	enforced := func(f files) *string { return f.read(t).Pods[0].Containers[0].EnforcedCpus }
	assertEqual(t, "crun keeps the processes one level down", new("2-3"), enforced(base().
		put(p.leaf("app")+"cpuset.cpus.effective", "0-15").put(p.leaf("app")+"cgroup.procs", "").put(p.leaf("app")+"anything/cpuset.cpus.effective", "2-3")))
	assertEqual(t, "without the controller the parent's cpuset binds", new("2-5"), enforced(base().
		put(p.leaf("app")+"cgroup.procs", "7").put(p.cgroup()+"cpuset.cpus.effective", "2-5")))
	assertEqual(t, "an empty cgroup is no container", (*string)(nil), enforced(base().
		put(p.leaf("app")+"cpuset.cpus.effective", "2-3").put(p.leaf("app")+"cgroup.events", "populated 0\n")))
	runScenarios(t, map[string]scenario{
		"a kind node's pods are not its host's": {
			machine().put(other+"cpuset.cpus.effective", "8-9").put(other+"kubepods/pod1234/"+idOf("c")+"/cpuset.cpus.effective", "8"),
			account{"complete": "", "failed": "", "cpus": "exclusive=8-9 shared=0-7,10-15"},
		},
		"runc's state names a pod's containers where there are no logs": {
			node{pods: []pod{p}, without: []string{"pods.json", "root/var/log"}}.files().put(p.leaf("app")+"cpuset.cpus.effective", "2-4").
				put("root/run/containerd/runc/k8s.io/"+idOf(p.id(), "app")+"/state.json", object{"id": idOf(p.id(), "app"), "config": object{"labels": []string{
					"io.kubernetes.cri.sandbox-namespace=ns", "io.kubernetes.cri.sandbox-name=a", "io.kubernetes.cri.container-name=app",
				}}}),
			account{"a/app": "exclusive=2-3 shared=4 drift"},
		},
		"the log link of an earlier run names nothing": {
			node{pods: []pod{p}, without: []string{"pods.json"}}.files().put("root/var/log/containers/a_ns_old-"+idOf("old")+".log", ""),
			account{"a/app": "exclusive=2-3", "a/old": ""},
		},
	})
}

func TestRequestsAreEstimatedFromThePodsCgroup(t *testing.T) {
	type amounts = map[string]string
	cpu := func(least, most int64) *headroomv1.RequestBounds {
		return &headroomv1.RequestBounds{MinMillicpus: least, MaxMillicpus: &most}
	}
	burstable := pod{name: "a", qos: "Burstable", containers: []container{{}}}
	for name, c := range map[string]struct {
		pod              pod
		cgroup           amounts
		requests, limits amounts
		bounds           *headroomv1.RequestBounds
	}{
		"weight 1":     {burstable, amounts{"cpu.weight": "1", "cpu.max": "max 100000", "memory.max": "max"}, nil, nil, cpu(0, 28)},
		"weight 4":     {burstable, amounts{"cpu.weight": "4"}, amounts{"cpu": "100m"}, nil, cpu(80, 104)},
		"weight 10":    {burstable, amounts{"cpu.weight": "10"}, amounts{"cpu": "250m"}, nil, cpu(233, 258)},
		"weight 39":    {burstable, amounts{"cpu.weight": "39"}, amounts{"cpu": "1"}, nil, cpu(976, 1000)},
		"weight 2500":  {burstable, amounts{"cpu.weight": "2500"}, amounts{"cpu": "64"}, nil, cpu(63983, 64008)},
		"weight 10000": {burstable, amounts{"cpu.weight": "10000"}, amounts{"cpu": "256"}, nil, &headroomv1.RequestBounds{MinMillicpus: 256000}},
		"a container's weight, in the runtimes' new scale, is not read": {
			burstable, amounts{"cpu.weight": "39", path.Base(burstable.leaf("app")) + "/cpu.weight": "100"}, amounts{"cpu": "1"}, nil, cpu(976, 1000),
		},
		"a Guaranteed pod requests its limits": {
			pod{name: "a", containers: []container{{}}}, amounts{"cpu.weight": "59", "cpu.max": "151000 100000", "memory.max": "1073741824"},
			amounts{"cpu": "1510m", "memory": "1Gi"}, amounts{"cpu": "1510m", "memory": "1Gi"},
			&headroomv1.RequestBounds{MinMillicpus: 1510, MaxMillicpus: new(int64(1510)), MinMemoryBytes: gi, MaxMemoryBytes: new(gi + 64<<10 - 1)},
		},
		"one with exclusive CPUs has a limit and no quota": {
			pinned("a", "2-3"), amounts{"cpu.weight": "79", "cpu.max": "max 100000"}, amounts{"cpu": "2"}, amounts{"cpu": "2"}, cpu(2000, 2025),
		},
	} {
		f := node{pods: []pod{c.pod}, without: []string{"pods.json"}}.files()
		for file, content := range c.cgroup {
			f.put(c.pod.cgroup()+file, content)
		}
		got := f.read(t).Pods[0]
		assertEqual(t, name, []any{c.requests, c.limits, c.bounds}, []any{got.Requests, got.Limits, got.RequestBounds})
	}
}

func TestRequestsAndHostPortsOfAPodObject(t *testing.T) {
	p := pod{name: "a", uid: "u1", containers: []container{{}}}
	got := node{pods: []pod{p}}.files().put("pods.json", `{"items": [{"metadata": {"namespace": "ns", "name": "a", "uid": "u1"},
		"spec": {"overhead": {"cpu": "100m"}, "initContainers": [
			{"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}, "ports": [{"hostPort": 53, "protocol": "UDP"}]},
			{"name": "setup", "resources": {"requests": {"cpu": "4"}}, "ports": [{"hostPort": 1}]}],
		"containers": [{"name": "app", "resources": {"limits": {"cpu": "2", "memory": "8Gi"}}, "ports": [{"containerPort": 9}, {"hostPort": 80, "hostIP": "127.0.0.1"}]}]},
		"status": {"phase": "Running", "containerStatuses": [{"name": "app", "allocatedResources": {"memory": "2Gi"}}]}}]}`).read(t).Pods[0]
	assertEqual(t, "requests, with a resize pending", map[string]string{"cpu": "5100m", "memory": "3Gi"}, got.Requests)
	assertEqual(t, "limits", map[string]string{"cpu": "2100m", "memory": "8Gi"}, got.Limits)
	assertEqual(t, "host ports", []*headroomv1.HostPort{{Port: 53, Protocol: "UDP"}, {Port: 80, Ip: "127.0.0.1"}}, got.HostPorts)
}
