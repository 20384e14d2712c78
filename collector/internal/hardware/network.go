package hardware

import (
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
)

const (
	linkUp        = "up"
	linkDown      = "down"
	faultLinkDown = "link down"
)

// representorPattern matches the port names of the interfaces that a card in
// switchdev mode has for its functions, such as "pf0vf3" and "c1pf0sf8".
var representorPattern = regexp.MustCompile(`^(c\d+)?(pf|vf)\d+`)

// port is one physical network port whose state is known.
type port struct {
	up bool
	// switchedOff is a port that is down because nobody has enabled it.
	switchedOff bool
	megabits    float64
}

// describeNetwork reports a card by its best port.
func (b *driverInfo) describeNetwork(device *Device, dir folder) {
	ports, rdma := infiniBandPorts(dir.sub("infiniband"))
	if rdma {
		device.set(attrRDMA, "true")
	}
	if len(ports) > 0 {
		device.setKind(kindInfiniBand)
	}
	ports = append(ports, b.interfacePorts(dir, len(ports) > 0)...)
	if len(ports) == 0 {
		return
	}
	best := port{switchedOff: true}
	for _, p := range ports {
		best.up = best.up || p.up
		best.switchedOff = best.switchedOff && p.switchedOff
		best.megabits = max(best.megabits, p.megabits)
	}
	if best.up {
		device.set(attrLinkState, linkUp)
		device.set(attrLinkSpeed, bitRate(best.megabits))
		return
	}
	device.set(attrLinkState, linkDown)
	if !best.switchedOff {
		device.setFault(faultLinkDown)
	}
}

func bitRate(megabits float64) string {
	switch {
	case megabits <= 0:
		return ""
	case megabits < 1000:
		return strconv.FormatFloat(megabits, 'f', -1, 64) + "Mbps"
	}
	return strconv.FormatFloat(megabits/1000, 'f', -1, 64) + "Gbps"
}

// infiniBandPorts leaves out the Ethernet ports of RDMA cards, which show as interfaces.
func infiniBandPorts(adapters folder) (ports []port, rdma bool) {
	for _, adapter := range adapters.names("") {
		rdma = true
		numbered := adapters.sub(adapter + "/ports")
		for _, number := range numbered.names("") {
			dir := numbered.sub(number)
			if dir.text("link_layer") != "InfiniBand" {
				continue
			}
			// The files read "4: ACTIVE", "56 Gb/sec (4X FDR)" and "3: Disabled".
			state := dir.text("state")
			switch {
			case strings.Contains(state, "ACTIVE"):
				rate, _, _ := strings.Cut(dir.text("rate"), " ")
				gigabits, _ := strconv.ParseFloat(rate, 64)
				ports = append(ports, port{up: true, megabits: gigabits * 1000})
			case state != "":
				ports = append(ports, port{switchedOff: strings.HasSuffix(dir.text("phys_state"), "Disabled")})
			}
		}
	}
	return ports, rdma
}

// interfacePorts reads a card's network interfaces. With ethernetOnly it skips
// IP over InfiniBand, which may be off while the port beneath it works.
func (b *driverInfo) interfacePorts(card folder, ethernetOnly bool) []port {
	const (
		typeEthernet = 1
		flagUp       = 1
		// Drivers write -1 for an unknown speed, and older ones write it unsigned.
		unknownSpeed16 = 1<<16 - 1
		unknownSpeed32 = 1<<32 - 1
	)
	interfaces := card.sub("net")
	if b.driver == "virtio-pci" {
		if buses := card.names("virtio"); len(buses) > 0 {
			interfaces = card.sub(buses[0] + "/net")
		}
	}
	var ports []port
	for _, name := range b.findUplinks(interfaces) {
		dir := interfaces.sub(name)
		if ethernetOnly && dir.number("type") != typeEthernet {
			continue
		}
		switch dir.text("operstate") {
		case "up":
			p := port{up: true}
			if speed := dir.number("speed"); speed != unknownSpeed16 && speed != unknownSpeed32 {
				p.megabits = float64(speed)
			}
			ports = append(ports, p)
		case "down", "lowerlayerdown":
			flags := dir.number("flags")
			ports = append(ports, port{switchedOff: flags != 0 && flags&flagUp == 0})
		}
	}
	return ports
}

// findUplinks leaves out representors, which can be up while the cable is out.
func (b *driverInfo) findUplinks(interfaces folder) []string {
	names := interfaces.names("")
	if len(names) < 2 {
		return names
	}
	var uplinks []string
	known := make(map[string]bool, len(names))
	for _, name := range names {
		uplink, seen := b.uplinks[name]
		if !seen {
			uplink = !representorPattern.MatchString(interfaces.text(name + "/phys_port_name"))
		}
		known[name] = uplink
		if uplink {
			uplinks = append(uplinks, name)
		}
	}
	b.uplinks = known
	return uplinks
}

// addSubfunctions adds the likes of "mlx5_core.sf.2", which sit on the
// auxiliary bus below their card.
func addSubfunctions(root fs.FS, inv *Inventory) {
	bus := folder{root, "sys/bus/auxiliary/devices"}
	for _, name := range bus.names("") {
		if !strings.Contains(name, ".sf.") {
			continue
		}
		if parent, ok := inv.devices[path.Base(path.Dir(bus.follow(name).path))]; ok {
			child := parent.partition(name, partitionSubfunction)
			inheritFromParent(&child, parent)
			inv.add(child)
		}
	}
}
