package manifest

import (
	"testing"
)

func TestVirtualMachine(t *testing.T) {
	machine := func(fields, domain string) string {
		return object("kubevirt.io/v1", "VirtualMachine", fields+"template: {spec: {domain: {"+domain+"}}}")
	}
	const kernel = "devices.kubevirt.io/kvm=1/1 devices.kubevirt.io/tun=1/1 devices.kubevirt.io/vhost-net=1/1 ephemeral-storage=50000000/"
	runKindCases(t, map[string]kindCase{
		// The overhead is 248 MiB, 16 for two CPUs, 32 for graphics and 2 for page tables.
		"shared CPUs": {
			file:       machine("", "cpu: {cores: 2}, memory: {guest: 1Gi}, devices: {disks: [{name: d}]}"),
			want:       []string{"w x1"},
			containers: map[string][]string{"w": {"compute cpu=200m/ " + kernel + " memory=1322Mi/", "guest-console-log cpu=5m/15m memory=35M/60M"}},
		},
		// The overhead is 248 MiB, 32 for four CPUs, 32 for graphics, 16 for page tables, 1024 for the GPU and 100 for being Guaranteed.
		"dedicated CPUs, huge pages and a GPU": {
			file: machine("", "cpu: {cores: 2, threads: 2, dedicatedCpuPlacement: true, isolateEmulatorThread: true}, "+
				"memory: {guest: 8Gi, hugepages: {pageSize: 1Gi}}, devices: {gpus: [{name: g, deviceName: nvidia.com/A10}]}"),
			want: []string{"w x1"},
			containers: map[string][]string{"w": {
				"compute cpu=5/5 " + kernel + " hugepages-1Gi=8Gi/8Gi memory=1452Mi/1452Mi nvidia.com/A10=1/1",
				"guest-console-log cpu=15m/15m memory=60M/60M",
			}},
		},
		"an instancetype is a doubt": {
			file: machine("instancetype: {name: big}, ", ""),
			want: []string{"w x1 ? the CPUs, memory and devices of the instancetype big"},
		},
		"negative cores": {file: machine("", "cpu: {cores: -1}"), err: "spec.template.spec.domain.cpu.cores: -1 is not between 0 and 4096"},
	})
}
