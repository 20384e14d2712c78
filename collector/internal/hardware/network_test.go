package hardware

import "testing"

func TestEthernetLinks(t *testing.T) {
	for name, c := range map[string]struct {
		files               []string
		state, speed, fault string
	}{
		"up":              {nil, "up", "100Gbps", ""},
		"fractional":      {[]string{"net/eth0/speed", "2500"}, "up", "2.5Gbps", ""},
		"slow":            {[]string{"net/eth0/speed", "100"}, "up", "100Mbps", ""},
		"no speed":        {[]string{"net/eth0/speed", "-1"}, "up", "", ""},
		"unsigned -1":     {[]string{"net/eth0/speed", "4294967295"}, "up", "", ""},
		"cable out":       {[]string{"net/eth0/operstate", "down"}, "down", "", "link down"},
		"never enabled":   {[]string{"net/eth0/operstate", "down", "net/eth0/flags", "0x1002"}, "down", "", ""},
		"state not told":  {[]string{"net/eth0/operstate", "unknown"}, "", "", ""},
		"one of two down": {[]string{"net/eth1/operstate", "down"}, "up", "100Gbps", ""},
		"only a representor up": {[]string{
			"net/eth0/operstate", "down", "net/eth0/phys_port_name", "p0", "net/eth0_0/operstate", "up", "net/eth0_0/phys_port_name", "pf0vf0",
		}, "down", "", "link down"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost()
			h.nic("0000:01:00.0").with(c.files...)
			expect(t, device(t, read(t, h), "0000:01:00.0"), attrs{"linkState": c.state, "linkSpeed": c.speed, "fault": c.fault})
		})
	}
}

func TestVirtioLink(t *testing.T) {
	h := newHost()
	h.pci("0000:01:00.0", "020000", "1af4", "1041").driver("virtio-pci").with("virtio2/net/eth0/operstate", "up")
	expect(t, device(t, read(t, h), "0000:01:00.0"), attrs{"linkState": "up"})
}

func TestRDMACards(t *testing.T) {
	for name, c := range map[string]struct {
		layer, state, physical string
		want                   attrs
	}{
		"InfiniBand with IP off": {"InfiniBand", "4: ACTIVE", "5: LinkUp", attrs{"kind": "infiniband", "linkState": "up", "linkSpeed": "200Gbps", "fault": ""}},
		"no subnet manager":      {"InfiniBand", "2: INIT", "5: LinkUp", attrs{"linkState": "down", "linkSpeed": "", "fault": "link down"}},
		"disabled":               {"InfiniBand", "1: DOWN", "3: Disabled", attrs{"linkState": "down", "fault": ""}},
		"RoCE":                   {"Ethernet", "1: DOWN", "3: Disabled", attrs{"kind": "nic", "rdma": "true", "linkState": "down", "fault": "link down"}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost()
			card := h.nic("0000:01:00.0").with("net/eth0/operstate", "down", "net/eth0/type", "32")
			h.at(card.path+"/infiniband/mlx5_0/ports/1").with("link_layer", c.layer, "state", c.state, "phys_state", c.physical, "rate", "200 Gb/sec (4X HDR)")
			h.vf("0000:01:00.1", "0000:01:00.0", "vfio-pci")
			inv := read(t, h)
			expect(t, device(t, inv, "0000:01:00.0"), c.want)
			expect(t, device(t, inv, "0000:01:00.1"), attrs{"kind": device(t, inv, "0000:01:00.0").Kind, "rdma": "true"})
		})
	}
}

func TestChildrenFollowTheirParentsLink(t *testing.T) {
	h := newHost()
	card := h.nic("0000:01:00.0").with("numa_node", "1")
	h.vf("0000:01:00.1", "0000:01:00.0", "vfio-pci").with("numa_node", "-1")
	h.vf("0000:01:00.2", "0000:01:00.0", "mlx5_core").with("numa_node", "1", "net/eth1/operstate", "down")
	h.at("sys/bus/auxiliary/devices").
		link("mlx5_core.sf.2", "../../../devices/pci0000:00/0000:01:00.0/mlx5_core.sf.2").
		link("mlx5_core.eth.0", "../../../devices/pci0000:00/0000:01:00.0/mlx5_core.eth.0")
	var reader Reader
	for _, step := range []struct{ state, flags, speed, fault string }{
		{"up", "0x1003", "100Gbps", ""},
		{"down", "0x1003", "", "link down"},
		{"down", "0x1002", "", "link down"},
		{"up", "0x1003", "100Gbps", ""},
	} {
		card.with("net/eth0/operstate", step.state, "net/eth0/flags", step.flags)
		inv := reread(t, &reader, h)
		if got := len(inv.Devices()); got != 4 {
			t.Fatalf("got %d devices, want 4", got)
		}
		for id, partition := range map[string]string{"0000:01:00.1": "vf", "0000:01:00.2": "vf", "mlx5_core.sf.2": "subfunction"} {
			child := device(t, inv, id)
			expect(t, child, attrs{"linkState": step.state, "linkSpeed": step.speed, "fault": step.fault, "partition": partition})
			if child.Parent != "0000:01:00.0" || child.NUMANode != 1 {
				t.Errorf("%s has parent %q and NUMA node %d", id, child.Parent, child.NUMANode)
			}
		}
	}
}

func TestAFunctionSeenBeforeItsParentLinkFindsItsParent(t *testing.T) {
	h := newHost()
	h.nic("0000:01:00.0")
	h.pci("0000:01:00.1", "020000", "15b3", "101e")
	var reader Reader
	reread(t, &reader, h)
	h.vf("0000:01:00.1", "0000:01:00.0", "mlx5_core")
	if got := device(t, reread(t, &reader, h), "0000:01:00.1").Parent; got != "0000:01:00.0" {
		t.Errorf("parent is %q", got)
	}
}
