package collector_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/headroom/headroom/collector"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// An absent source's message names the place where it was looked for.
var ignoreMessages = protocmp.IgnoreFields(&headroomv1.Source{}, "message")

func capture(t *testing.T, c *collector.Collector, anonymize bool) (text string, reread *collector.Collector) {
	t.Helper()
	var archive bytes.Buffer
	check(c.WriteCapture(t.Context(), &archive, anonymize))
	text = string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(archive.Bytes()))))))
	return text, must(collector.ReadCapture(&archive, "copy.tar.gz", collector.Options{}))
}

func assertLacks(t *testing.T, text, word string) {
	t.Helper()
	if at := strings.Index(text, word); at >= 0 {
		t.Errorf("%q is in %q", word, strings.ReplaceAll(text[max(0, at-150):min(len(text), at+50)], "\x00", ""))
	}
}

func assertBadInput(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, collector.ErrBadInput) {
		t.Errorf("got %v, want bad input that says %q", err, want)
		return
	}
	assertContains(t, err, want)
	assertLacks(t, err.Error(), "hunter2")
}

// privateHost has "hunter2" wherever a host keeps secrets, and "acme" in every name that people choose.
func privateHost(t *testing.T) *collector.Collector {
	secret := pod{name: "acme-pod", containers: []container{
		{name: "acme-setup", init: true, cpus: "4-5"}, {name: "acme-app", cpus: "2-3", gpus: []string{"gpu0"}, memory: on(gi, 0)},
	}}
	docker := idOf("docker")
	f := node{gpus: fourGPUs, pods: []pod{secret, gone(pinned("acme-old", "8-9"))}}.files().
		put("pods.json", object{"items": []object{{
			"metadata": object{"namespace": "ns", "name": secret.name, "uid": secret.id(), "annotations": object{"note": "hunter2"}},
			"spec": object{"nodeName": "acme-node", "initContainers": []object{{"name": "acme-setup"}}, "containers": []object{{
				"name": "acme-app", "image": "hunter2", "args": []string{"hunter2"}, "env": []object{{"name": "KEY", "value": "hunter2"}},
				"ports": []object{{"hostPort": 80, "hostIP": "10.9.8.7"}}, "resources": object{"limits": object{"cpu": 2}},
			}}},
			"status": object{"phase": "Running", "message": "hunter2"},
		}}}).
		put("node.json", object{
			"metadata": object{"name": "acme-node", "annotations": object{"a": "hunter2"}, "labels": object{"acme.com/team": "acme", "kubernetes.io/hostname": "acme-node"}},
			"spec":     object{"taints": []object{{"key": "acme.com/only", "value": "acme", "effect": "NoSchedule"}}},
		}).
		put("root/proc/7/comm", "kubelet").put("root/proc/7/environ", "KEY=hunter2").
		put("root/proc/7/cmdline", "kubelet\x00--config=/etc/acme.yaml\x00--token=hunter2").
		put("root/etc/acme.yaml", object{
			"kind": "KubeletConfiguration", "cpuManagerPolicy": "static", "memoryManagerPolicy": "Static", "reservedSystemCPUs": "0-1",
			"staticPodURLHeader": object{"Authorization": []string{"hunter2"}},
		}).
		put("root/var/log/pods/ns_acme-pod_"+secret.id()+"/acme-app/0.log", "hunter2").
		put("root/sys/fs/cgroup/acme.slice/acme-db/cpuset.cpus.effective", "12").
		put("root/run/runc/acme-db/state.json", object{
			"id": "acme-db", "cgroup_paths": object{"": "/sys/fs/cgroup/acme.slice/acme-db"}, "config": object{"labels": []string{"key=hunter2"}},
		}).
		put("root/sys/fs/cgroup/docker/"+docker+"/cpuset.cpus.effective", "13").
		put("root/run/docker/runtime-runc/moby/"+docker+"/state.json", object{"id": docker}).
		put("root/var/lib/docker/containers/"+docker+"/config.v2.json", object{"Name": "/acme-cache", "Config": object{"Env": []string{"KEY=hunter2"}}}).
		put(secret.leaf("acme-app")+"cpu.stat", "usage_usec 5000000\n").put("root/proc/stat", "cpu2 100 0 0 0 0 0 0\ncpu3 200 0 0 0 0 0 0\n")
	t.Setenv("KEY", "hunter2")
	h := startHost(t, f)
	opts := startServices(t, h)
	opts.NodeName = "n1"
	opts.Labels = map[string]string{"acme-rack": "acme-7"}
	opts.ResourcesFile = h.path("resources.yaml")
	check(os.WriteFile(opts.ResourcesFile, []byte("resources: [{name: lanes, scalar: 1, numaNode: 0}, {name: lanes, scalar: 2, numaNode: 1}]"), 0o644))
	return h.open(opts)
}

func TestCaptureGivesTheSameAccountAndHoldsNoSecret(t *testing.T) {
	c := privateHost(t)
	live := expect(t, c, "the host", account{"acme-pod/acme-setup": "exclusive=4-5 finished", "/acme-db": "shared=12 runtime=runc", "/acme-cache": "shared=13 runtime=docker"})
	text, reread := capture(t, c, false)
	assertEqual(t, "snapshot", live, reread.Read(t.Context()).Snapshot, ignoreMessages)
	assertEqual(t, "usage", c.Usage(), reread.Usage())
	assertLacks(t, text, "hunter2")
}

// shape is a snapshot without its names, in an order that does not depend on them.
func shape(s *headroomv1.NodeSnapshot) []string {
	parts := []string{states(s.Cpus), known(s.SharedPoolCpus), countDevices(s), summarize(s)["failed"], protojson.Format(s.Kubelet)}
	containers := slices.Clone(s.Containers)
	for _, p := range s.Pods {
		parts = append(parts, words("requests", p.Requests, "ports", len(p.HostPorts)))
		containers = append(containers, p.Containers...)
	}
	for _, c := range containers {
		parts = append(parts, words("cpus", states(c.Cpus), "finished", c.Finished, "memory", c.Memory, "devices", c.Devices, "runtime", c.Runtime))
	}
	for _, memory := range s.Memory {
		parts = append(parts, memory.String())
	}
	slices.Sort(parts)
	return parts
}

func TestAnonymizedCaptureKeepsTheAccountAndNoName(t *testing.T) {
	c := privateHost(t)
	text, reread := capture(t, c, true)
	for _, word := range []string{"hunter2", "acme", "10.9.8.7", `"ns"`, "ns_", `"n1"`} {
		assertLacks(t, text, word)
	}
	anonymous := reread.Read(t.Context()).Snapshot
	assertEqual(t, "shape", shape(c.Read(t.Context()).Snapshot), shape(anonymous))
	assertEqual(t, "names", []string{"node-1", "namespace-1", "pod-1"}, []string{anonymous.Name, anonymous.Pods[0].Namespace, anonymous.Pods[0].Name})
}

func TestCaptureOfABrokenNodeStaysBroken(t *testing.T) {
	h := startHost(t, busyNode.files().put(memState, "{"))
	h.server.Stop()
	c := h.open(collector.Options{})
	live := expect(t, c, "the host", account{"failed": "memory_manager pod_resources pod_resources_allocatable"})
	_, reread := capture(t, c, false)
	copied := reread.Read(t.Context()).Snapshot
	assertEqual(t, "snapshot", live, copied, ignoreMessages)
	assertEqual(t, "failure", sourceNamed(live, "pod_resources"), sourceNamed(copied, "pod_resources"))
}

func TestGPUsThatWorkOutliveOneThatFails(t *testing.T) {
	c := machine().put("nvml.json", []object{{"uuid": "GPU-1", "model": "NVIDIA H100"}}).
		put("capture.json", object{"failures": object{"nvml": "GPU 0: read its UUID: GPU is lost"}}).open(t)
	_, reread := capture(t, c, false)
	for _, reader := range []*collector.Collector{c, reread} {
		s := expect(t, reader, "one GPU is lost", account{"failed": "nvml", "GPU-1": "unknown[]"})
		assertEqual(t, "model", "NVIDIA H100", s.Devices[0].Attributes["model"])
	}
}

func TestRealNodesSurviveBeingCapturedAgain(t *testing.T) {
	for _, name := range needShared(t, "nodes/*.tar.gz") {
		c := must(collector.OpenCapture(name, collector.Options{}))
		original := expect(t, c, name, account{"failed": ""})
		_, reread := capture(t, c, false)
		assertEqual(t, name, original, reread.Read(t.Context()).Snapshot, ignoreMessages)
		assertEqual(t, name+" usage", c.Usage(), reread.Usage())
		text, anonymous := capture(t, c, true)
		assertEqual(t, name+" anonymized", shape(original), shape(anonymous.Read(t.Context()).Snapshot))
		for _, p := range original.Pods {
			assertLacks(t, text, p.Name)
		}
	}
}

type member struct {
	tar.Header
	data string
}

func archiveOf(f files, prefix string, more ...member) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name, file := range f {
		if !file.Mode.IsDir() {
			more = append(more, member{tar.Header{Name: prefix + name}, string(file.Data)})
		}
	}
	for _, m := range more {
		m.Size = int64(len(m.data))
		check(w.WriteHeader(&m.Header))
		must(w.Write([]byte(m.data)))
	}
	check(w.Close())
	return archive.Bytes()
}

func zipped(data []byte) []byte {
	var archive bytes.Buffer
	w := gzip.NewWriter(&archive)
	must(w.Write(data))
	check(w.Close())
	return archive.Bytes()
}

func readArchive(data []byte) (*collector.Collector, error) {
	return collector.ReadCapture(bytes.NewReader(data), "bug/n7.tar.gz", collector.Options{})
}

func TestFormsOfACapture(t *testing.T) {
	folder := t.TempDir()
	check(os.CopyFS(folder, fstest.MapFS(busyNode.files())))
	fromWindows := busyNode.files()
	fromWindows.put("pods.json", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(string(fromWindows["pods.json"].Data))))
	fromWindows.put(listFile, "\ufeff"+string(fromWindows[listFile].Data))
	for form, c := range map[string]*collector.Collector{
		"as PowerShell saves it": fromWindows.open(t),
		"tar":                    must(readArchive(archiveOf(busyNode.files(), ""))),
		"tar.gz":                 must(readArchive(zipped(archiveOf(busyNode.files(), "./")))),
		"a wrapping folder":      must(readArchive(archiveOf(busyNode.files(), "case 12/"))),
		"macOS's extra entries":  must(readArchive(archiveOf(busyNode.files(), "n/", member{Header: tar.Header{Name: "__MACOSX/._n"}}))),
		"a folder on the disk":   must(collector.OpenCapture(folder, collector.Options{})),
	} {
		expect(t, c, form, allKnown)
		check(c.Close())
	}
	bare := must(collector.OpenCapture(filepath.Join(folder, "root"), collector.Options{}))
	defer bare.Close()
	expect(t, bare, "a bare root", account{"pods": "job web", "complete": "false"})
}

func TestNameOfACapturedNode(t *testing.T) {
	f := machine()
	name := func(given string) string {
		return must(collector.OpenCaptureFS(fstest.MapFS(f), "bug/n7.tar.gz", collector.Options{NodeName: given})).Read(t.Context()).Snapshot.Name
	}
	assertEqual(t, "from the path", "n7", name(""))
	f.put("pods.json", object{"items": []object{{"metadata": object{"name": "a"}, "spec": object{"nodeName": "of-pods"}}}})
	assertEqual(t, "from the pods", "of-pods", name(""))
	f.put("node.json", object{"metadata": object{"name": "of-node"}})
	assertEqual(t, "from the Node", "of-node", name(""))
	assertEqual(t, "given", "mine", name("mine"))
}

func TestPodsOfOtherNodesAreLeftOut(t *testing.T) {
	running := func(name, node string) object {
		return object{"metadata": object{"name": name, "uid": name}, "spec": object{"nodeName": node}, "status": object{"phase": "Running"}}
	}
	f := fstest.MapFS(machine().put("pods.json", object{"items": []object{running("a", "n1"), running("b", "n2")}}))
	_, err := collector.OpenCaptureFS(f, "capture", collector.Options{})
	assertBadInput(t, err, "the pods are on 2 nodes")
	expect(t, must(collector.OpenCaptureFS(f, "capture", collector.Options{NodeName: "n2"})), "with the node named", account{"pods": "b"})
}

func TestBrokenCaptures(t *testing.T) {
	whole := archiveOf(machine(), "")
	broken := func(name string, content any) []byte { return archiveOf(busyNode.files().put(name, content), "") }
	var huge bytes.Buffer
	check(tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "root/big", Size: 1 << 30}))
	for want, data := range map[string][]byte{
		"n7.tar.gz: not a capture: not a tar":          []byte("kind: Pod"),
		"not a capture: it has no root/":               archiveOf(files{}.put("notes.txt", "x"), ""),
		"cut short or damaged: unexpected EOF":         whole[:len(whole)-1024],
		"cut short or damaged":                         zipped(whole)[:300],
		`"root/big": over the limit of 512 MiB`:        huge.Bytes(),
		"podresources-list.json: podResources[0].cpuI": broken(listFile, `{"podResources": [{"name": "a", "cpuIds": ["-4"]}]}`),
		"pods.json: items[0]: metadata.name: missing":  broken("pods.json", `{"items": [{}]}`),
		"pods.json: the file is empty":                 broken("pods.json", "\n"),
		"node.json: kind: \"Pod\" is not Node":         broken("node.json", `{"kind": "Pod"}`),
		"configz.json: cpuManagerPolicy: \"fast\"":     broken("configz.json", `{"kubeletconfig": {"cpuManagerPolicy": "fast"}}`),
		"sys/devices/system/cpu/online":                broken("root/sys/devices/system/cpu/online", "many"),
		"5000 CPUs are over the limit of 4096":         broken("root/sys/devices/system/cpu/online", "0-4999"),
	} {
		_, err := readArchive(data)
		assertBadInput(t, err, want)
		assertEqual(t, want+": is no capture at all", strings.Contains(want, "not a capture"), errors.Is(err, collector.ErrNotCapture))
	}
}

func TestCaptureCannotReachOutsideItself(t *testing.T) {
	outside := t.TempDir()
	private := filepath.Join(outside, "private.json")
	check(os.WriteFile(private, []byte(`{"metadata": {"name": "hunter2"}}`), 0o600))
	climbing := strings.Repeat("../", 20) + private[1:]
	link := func(kind byte, name, target string) member {
		return member{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
	}
	for want, members := range map[string][]member{
		`"../x" is not a path inside`: {{tar.Header{Name: "root/../../x"}, "x"}},
		`/new" is not a path inside`:  {{tar.Header{Name: outside + "/new"}, "x"}},
		"which is not a folder":       {link(tar.TypeSymlink, "out", outside), {tar.Header{Name: "out/new"}, "x"}},
		`"node.json": link /`:         {link(tar.TypeLink, "node.json", private)},
		"too many levels":             {link(tar.TypeSymlink, "node.json", "node.json")},
	} {
		_, err := readArchive(archiveOf(machine(), "", members...))
		assertBadInput(t, err, want)
	}
	assertEqual(t, "files outside", 1, len(must(os.ReadDir(outside))))

	for _, target := range []string{private, climbing} {
		c := must(readArchive(archiveOf(machine(), "", link(tar.TypeSymlink, "node.json", target))))
		assertEqual(t, "name, with a link out of an archive", "n7", c.Read(t.Context()).Snapshot.Name)

		h := startHost(t, machine())
		check(os.Symlink(target, h.path("node.json")))
		_, err := collector.OpenCapture(h.dir, collector.Options{})
		assertBadInput(t, err, "node.json: path escapes")
	}
	h := startHost(t, machine())
	check(syscall.Mkfifo(h.path("node.json"), 0o600))
	_, err := collector.OpenCapture(h.dir, collector.Options{})
	assertBadInput(t, err, "node.json: not a file or folder")
}
