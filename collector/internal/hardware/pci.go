package hardware

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/headroom/headroom/internal/cpuset"
)

var (
	// A domain has more than four digits behind Intel's VMD.
	pciAddressPattern = regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	pcieRootPattern   = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)
)

const (
	vendorAMD    = "1002"
	vendorNVIDIA = "10de"
)

// vendorNames covers the usual makers of the kinds reported. Others go by their id.
var vendorNames = map[string]string{
	vendorAMD: "amd", vendorNVIDIA: "nvidia",
	"1022": "amd", "1077": "qlogic", "10ec": "realtek", "10ee": "xilinx", "1137": "cisco",
	"1172": "altera", "1344": "micron", "1414": "microsoft", "1425": "chelsio", "144d": "samsung",
	"14e4": "broadcom", "15ad": "vmware", "15b3": "mellanox", "177d": "cavium", "1924": "solarflare",
	"19e5": "huawei", "1ae0": "google", "1af4": "virtio", "1b36": "qemu", "1bcf": "nec",
	"1c5c": "skhynix", "1d0f": "amazon", "1da3": "habana", "1dd8": "pensando", "1e0f": "kioxia",
	"8086": "intel",
}

// consoleVendors make the VGA controllers of management chips and hypervisors,
// which nearly every server has and which compute nothing.
var consoleVendors = map[string]bool{
	"1013": true, "102b": true, "1234": true, "1414": true, "15ad": true, "19e5": true,
	"1a03": true, "1af4": true, "1b36": true, "1d0f": true, "80ee": true,
}

// pcieGenerations is keyed by transfers a second, in billions.
var pcieGenerations = map[string]string{"2.5": "1", "5": "2", "8": "3", "16": "4", "32": "5", "64": "6", "128": "7"}

// kindOf returns the kind of device for a 24-bit PCI class code, which holds the class, subclass and interface.
func kindOf(class uint64, vendor string) string {
	base := class >> 16
	subclass := class >> 8
	switch {
	case subclass == 0x0300 && consoleVendors[vendor]:
		return kindOther
	// AMD's Instinct GPUs call themselves accelerators.
	case base == 0x03, base == 0x12 && vendor == vendorAMD:
		return kindGPU
	case base == 0x12, subclass == 0x0b40:
		return kindAccelerator
	case subclass == 0x0207, subclass == 0x0c06:
		return kindInfiniBand
	case base == 0x02:
		return kindNIC
	case subclass == 0x0108:
		return kindNVMe
	}
	return kindOther
}

// identify reads the properties that stay the same while a PCI function is plugged in.
func identify(dir folder, address string) (Device, error) {
	classText, err := dir.read("class")
	if err != nil {
		return Device{}, err
	}
	class, err := strconv.ParseUint(classText, 0, 24)
	if err != nil {
		return Device{}, fmt.Errorf("%s/class: %.40q is not a PCI class code", dir.path, classText)
	}
	// The result is cached, so a failed read must not pass for an absent file.
	var ids [3]string
	for i, name := range [...]string{"vendor", "device", "numa_node"} {
		text, err := dir.read(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Device{}, err
		}
		ids[i] = strings.ToValidUTF8(strings.TrimPrefix(text, "0x"), "?")
	}
	vendor := ids[0]
	product := ids[1]
	numaNode := ids[2]

	device := Device{
		ID:         address,
		PCIAddress: address,
		Parent:     dir.linkName("physfn"),
		NUMANode:   unknownNUMANode,
		Attributes: map[string]string{},
	}
	// Linux writes -1 when firmware gives no locality.
	if id, err := strconv.ParseUint(numaNode, 10, 31); err == nil && id <= cpuset.MaxID {
		device.NUMANode = int(id)
	}
	device.setKind(kindOf(class, vendor))
	device.set(attrVendor, cmp.Or(vendorNames[vendor], vendor))
	device.set(attrVendorID, vendor)
	device.set(attrDeviceID, product)
	if vendor != "" && product != "" {
		device.setModel(vendor+":"+product, sourcePCI)
	}
	placeInTree(&device, dir.path)
	if device.Parent != "" {
		device.set(attrPartition, partitionVF)
	} else if device.Kind != kindOther {
		readPCIeLink(&device, dir)
	}
	return device, nil
}

// placeInTree takes the root and the bridges from a function's path in sysfs.
func placeInTree(device *Device, path string) {
	var root string
	var bridges []string
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case root == "" && pcieRootPattern.MatchString(name):
			root = name
		case name != device.PCIAddress && pciAddressPattern.MatchString(name):
			bridges = append(bridges, name)
		}
	}
	device.set(attrPCIeRoot, root)
	device.set(attrPCIeBridges, strings.Join(bridges, ","))
}

// readPCIeLink reads the most that the link can do. Its current speed and
// width drop whenever the device is idle.
func readPCIeLink(device *Device, dir folder) {
	// "8 GT/s" on older kernels, "8.0 GT/s PCIe" on newer ones.
	rate, _, _ := strings.Cut(dir.text("max_link_speed"), " ")
	generation, known := pcieGenerations[strings.TrimSuffix(rate, ".0")]
	if !known {
		return
	}
	device.set(attrPCIeGeneration, generation)
	// 255 stands for unknown.
	if width := dir.number("max_link_width"); width > 0 && width <= 32 {
		device.set(attrPCIeWidth, strconv.FormatUint(width, 10))
	}
}
