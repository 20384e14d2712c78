package rules

import (
	"cmp"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
)

// VolumeObjects refuses a pod whose claim, volume or StorageClass does not exist or cannot be used.
// It doubts the pod if Headroom was not given such an object.
type VolumeObjects struct{}

// PreFilter applies to a pod with such a fault.
func (VolumeObjects) PreFilter(cluster *Cluster, pod *workload.PodSet) Filter {
	_, result := claimsOf(cluster.Objects, pod.Spec)
	if result.Passed() {
		return nil
	}
	return fixedGate{result: result}
}

// podClaim is one PersistentVolumeClaim of a pod, with the objects that it refers to.
type podClaim struct {
	*kubeobject.VolumeClaim
	// perReplica is set when each replica gets a new claim of its own. The claim then has the name of the pod's volume.
	perReplica bool
	// volume is nil while the claim is unbound. class is nil unless the claim is unbound and has a class.
	volume *kubeobject.Volume
	class  *kubeobject.StorageClass
}

// driver returns the CSI driver that serves the claim, or "".
func (c *podClaim) driver() string {
	switch {
	case c.volume != nil:
		return c.volume.Driver
	case c.class != nil:
		return c.class.Provisioner
	}
	return ""
}

func (c *podClaim) className() string {
	if c.class == nil {
		return ""
	}
	return c.class.Name
}

// claimsOf returns those of a pod's claims whose objects are all known, and what is wrong with the others.
func claimsOf(objects *kubeobject.Store, spec *model.PodSpec) ([]*podClaim, Result) {
	lookup := &kubeobject.Lookup{Store: objects}
	var claims []*podClaim
	for _, volume := range spec.Volumes {
		claim := findClaim(lookup, spec.NamespaceOrDefault(), volume)
		if claim == nil {
			continue
		}
		isRepeat := func(other *podClaim) bool { return other.VolumeClaim == claim.VolumeClaim }
		if !slices.ContainsFunc(claims, isRepeat) && claim.findVolumeOrClass(lookup) {
			claims = append(claims, claim)
		}
	}
	if lookup.Refusal != nil {
		return claims, ineligible(lookup.Refusal)
	}
	return claims, Result{Doubts: lookup.Doubts}
}

// findClaim returns nil for a volume without a claim, and for a claim that is missing.
func findClaim(lookup *kubeobject.Lookup, namespace string, volume model.PodVolume) *podClaim {
	existing := kubeobject.Get[*kubeobject.VolumeClaim](lookup.Store, namespace, volume.ClaimName)
	switch {
	case volume.Driver != "":
		return nil
	case existing == nil && volume.Template != nil:
		meta := kubeobject.Meta{Namespace: namespace, Name: cmp.Or(volume.ClaimName, volume.Name)}
		return &podClaim{VolumeClaim: &kubeobject.VolumeClaim{Meta: meta, VolumeRequest: *volume.Template, New: true}, perReplica: true}
	case kubeobject.Require[*kubeobject.VolumeClaim](lookup, namespace, volume.ClaimName) == nil:
		return nil
	}
	return &podClaim{VolumeClaim: existing}
}

// findVolumeOrClass looks up a bound claim's volume, or an unbound claim's class. It reports whether the claim can be evaluated.
func (c *podClaim) findVolumeOrClass(lookup *kubeobject.Lookup) bool {
	if c.Deleting || c.Lost {
		lookup.Refusal = ClaimUnusable{Claim: c.Name, Lost: c.Lost}
		return false
	}
	if c.VolumeName != "" {
		c.volume = kubeobject.Require[*kubeobject.Volume](lookup, "", c.VolumeName)
		if c.volume != nil && c.volume.Claim.Name != "" && c.volume.Claim != c.Meta {
			lookup.Refusal = VolumeOfAnotherClaim{Claim: c.Name, Volume: c.VolumeName, Other: c.volume.Claim.Name}
			return false
		}
		return c.volume != nil
	}
	name := classNameOf(&c.VolumeRequest, lookup.Store)
	switch {
	case name == "" && c.StorageClass == nil && !lookup.Knows(c.class.Kind()):
		lookup.Doubt(reason.ObjectNotGiven{Kind: c.class.Kind()})
		return false
	case name == "":
		return true
	}
	c.class = kubeobject.Get[*kubeobject.StorageClass](lookup.Store, "", name)
	if c.class == nil && hasVolumeOfClass(lookup.Store, name) && lookup.Knows(c.class.Kind()) {
		// Volumes that are made by hand can share a class name that no StorageClass has.
		c.class = &kubeobject.StorageClass{Meta: kubeobject.Meta{Name: name}}
		return true
	}
	return kubeobject.Require[*kubeobject.StorageClass](lookup, "", name) != nil
}

func hasVolumeOfClass(objects *kubeobject.Store, class string) bool {
	for volume := range kubeobject.List[*kubeobject.Volume](objects, "") {
		if volume.StorageClass == class {
			return true
		}
	}
	return false
}

// classNameOf returns the class that a claim names, or else the default class. It returns "" if there is neither.
func classNameOf(request *kubeobject.VolumeRequest, objects *kubeobject.Store) string {
	if request.StorageClass != nil {
		return *request.StorageClass
	}
	newest := &kubeobject.StorageClass{}
	for class := range kubeobject.List[*kubeobject.StorageClass](objects, "") {
		if class.Default && (newest.Name == "" || class.CreatedAt > newest.CreatedAt) {
			newest = class
		}
	}
	return newest.Name
}

// ClaimUnusable means that a claim is being deleted, or has lost its volume.
type ClaimUnusable struct {
	Claim string
	Lost  bool
}

// RefusalKind implements reason.Cause.
func (ClaimUnusable) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }

// VolumeOfAnotherClaim means that a claim names a volume that is bound to another claim.
type VolumeOfAnotherClaim struct{ Claim, Volume, Other string }

// RefusalKind implements reason.Cause.
func (VolumeOfAnotherClaim) RefusalKind() reason.RefusalKind { return reason.RefusedVolume }
