//go:build !nvml

package nvml

import (
	"errors"
	"testing"
)

func TestAbsentWithoutTheTag(t *testing.T) {
	if gpus, err := Read(); gpus != nil || !errors.Is(err, ErrAbsent) {
		t.Errorf("got %v, %v", gpus, err)
	}
}
