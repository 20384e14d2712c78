//go:build !nvml

package nvml

// Read returns ErrAbsent: this build has no NVML.
func Read() ([]GPU, error) {
	return nil, ErrAbsent
}

// ReadUse returns ErrAbsent: this build has no NVML.
func ReadUse() ([]Use, error) {
	return nil, ErrAbsent
}
