package kubelet

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// These are the minor versions of Kubernetes that the model covers. The model was compared with real kubelets up to
// newestCompared.
const (
	oldestModelled = 29
	podLevelSince  = 34
	newestCompared = 36
	// podLevelManagersCompared is the only version whose PodLevelResourceManagers were compared with the model.
	podLevelManagersCompared = 36
)

// version is a kubelet's version 1.MINOR.PATCH. The zero value means that the version is unknown.
type version struct{ minor, patch int }

func parseVersion(text string) version {
	rest, found := strings.CutPrefix(text, "v1.")
	if !found {
		return version{}
	}
	minor, rest := cutNumber(rest)
	patch, _ := cutNumber(strings.TrimPrefix(rest, "."))
	return version{minor: minor, patch: patch}
}

// cutNumber returns the number that a text starts with, or 0, and the rest of the text.
func cutNumber(text string) (int, string) {
	rest := strings.TrimLeft(text, "0123456789")
	number, _ := strconv.Atoi(strings.TrimSuffix(text, rest)) // Atoi returns 0 if there are no digits.
	return number, rest
}

func (v version) isBefore(other version) bool {
	return cmp.Or(cmp.Compare(v.minor, other.minor), cmp.Compare(v.patch, other.patch)) < 0
}

// MinorVersion returns 34 for "v1.34.3-eks", and 0 for a text that is not a version.
func MinorVersion(text string) int { return parseVersion(text).minor }

// Caveat returns a caveat for a kubelet that is newer than any that the model was compared with.
func Caveat(kubeletVersion string) (_ reason.Caveat, isNewer bool) {
	caveat := reason.Caveat{Kind: reason.NewerKubelet, KubeletVersion: kubeletVersion, NewestCompared: newestCompared}
	return caveat, MinorVersion(kubeletVersion) > newestCompared
}
