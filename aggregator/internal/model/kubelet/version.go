package kubelet

import (
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// These are the minor versions of Kubernetes that the model covers. The model was compared with real kubelets up to
// newestCompared.
const (
	oldestModelled = 29
	podLevelSince  = 34
	newestCompared = 34
)

// MinorVersion returns 34 for "v1.34.3-eks", and 0 for a text that is not a version.
func MinorVersion(version string) int {
	rest, found := strings.CutPrefix(version, "v1.")
	if !found {
		return 0
	}
	suffix := strings.TrimLeft(rest, "0123456789")
	minor, _ := strconv.Atoi(strings.TrimSuffix(rest, suffix)) // Atoi returns 0 if there are no digits.
	return minor
}

// Caveat returns a caveat for a kubelet that is newer than any that the model was compared with.
func Caveat(kubeletVersion string) (_ reason.Caveat, isNewer bool) {
	caveat := reason.Caveat{Kind: reason.NewerKubelet, KubeletVersion: kubeletVersion, NewestCompared: newestCompared}
	return caveat, MinorVersion(kubeletVersion) > newestCompared
}
