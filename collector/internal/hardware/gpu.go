package hardware

// describeGPU adds what a GPU's driver tells, and returns the other names that
// device plugins know the GPU by.
func (b *driverInfo) describeGPU(device *Device, dir folder) (aliases []string) {
	switch b.driver {
	case "amdgpu":
		b.amd.describe(device, dir)
	case "i915", "xe":
		if len(b.cards) == 0 {
			b.cards = dir.sub("drm").names("card")
		}
		return b.cards
	// A partial copy of sysfs may lack the link to the driver.
	case "nvidia", "":
		return b.nvidia.describe(device, dir)
	}
	return nil
}
