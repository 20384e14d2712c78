package model

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// PodClaim is devices that a pod's containers can share. It has exactly one of ResourceClaimName,
// ResourceClaimTemplateName and Requests.
type PodClaim struct {
	Name                      string
	ResourceClaimName         string
	ResourceClaimTemplateName string
	// Requests may be served by devices of any sort, DRA or not.
	Requests    []DeviceRequest
	Constraints []DeviceConstraint
}

// ClaimSpec is what a ResourceClaim or a ResourceClaimTemplate asks for. Only DRA devices can serve it.
type ClaimSpec struct {
	Name        string
	Namespace   string
	Template    bool
	Requests    []DeviceRequest
	Constraints []DeviceConstraint
	// UnmodelledFeatures names what the object has that Headroom does not model.
	UnmodelledFeatures []string
}

// DeviceRequest asks for devices that match all of Class, ResourceName, ResourceSelector and CEL.
type DeviceRequest struct {
	Name             string
	Class            string
	ResourceName     string
	ResourceSelector []class.SelectorTerm
	CEL              []string
	// Count is a number of devices, a fraction of one, or an amount of a scalar. nil means 1.
	Count *resource.Quantity
	// All asks for every matching device that the node reaches, in place of Count.
	All bool
	// Capacity is how much of each capacity every device must have.
	Capacity    corev1.ResourceList
	Tolerations []corev1.Toleration
	// FirstAvailable lists alternatives in order of preference, in place of every field but Name.
	FirstAvailable []DeviceRequest
}

// DeviceConstraint restricts the devices of a claim's requests together. It has exactly one field beside Requests.
type DeviceConstraint struct {
	// Requests has entries of the form REQUEST or REQUEST/ALTERNATIVE. It is empty for all of the claim's requests.
	Requests          []string
	MatchAttribute    string
	DistinctAttribute string
	SameParent        bool
	SamePCIeRoot      bool
}
