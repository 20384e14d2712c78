package hardware

import "regexp"

// namespacePattern matches "nvme0n1" and, with multipathing, "nvme0c0n1".
var namespacePattern = regexp.MustCompile(`^nvme\d+(c\d+)?n\d+$`)

// drive is what the nvme driver reports about a controller.
type drive struct {
	controller string
	model      string
	bytes      uint64
}

func (d *drive) describe(device *Device, dir folder) {
	controllers := dir.sub("nvme")
	names := controllers.names("nvme")
	if len(names) == 0 {
		return
	}
	controller := controllers.sub(names[0])
	if d.controller != names[0] || d.model == "" || d.bytes == 0 {
		*d = drive{controller: names[0], model: controller.text("model"), bytes: namespaceBytes(controller)}
	}
	device.setModel(d.model, sourceDriver)
	if d.bytes > 0 {
		device.set(attrCapacity, mebibytes(d.bytes))
	}
	// The states "resetting" and "connecting" end by themselves, so they are not faults.
	switch state := controller.text("state"); state {
	case "dead", "deleting", "deleting (no IO)":
		device.setFault("controller " + state)
	}
}

func namespaceBytes(controller folder) uint64 {
	// sysfs counts in 512 bytes whatever the drive's sector size.
	const sectorBytes = 512
	var sectors uint64
	for _, name := range controller.names("nvme") {
		if namespacePattern.MatchString(name) {
			sectors += controller.number(name + "/size")
		}
	}
	return sectors * sectorBytes
}
