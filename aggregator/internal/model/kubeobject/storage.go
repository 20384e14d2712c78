package kubeobject

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// StorageClass says how the volumes of a class are made.
type StorageClass struct {
	Meta
	// Provisioner is empty for a class whose volumes are made by hand. An in-tree plugin has the name of its CSI driver.
	Provisioner          string
	WaitForFirstConsumer bool
	AllowedTopologies    []corev1.TopologySelectorTerm
	Default              bool
	// CreatedAt is in Unix seconds. Of several default classes, the newest counts.
	CreatedAt int64
}

// Kind implements Object.
func (*StorageClass) Kind() string { return "StorageClass" }

// VolumeRequest is what a claim asks of a volume.
type VolumeRequest struct {
	// StorageClass is nil if the claim takes the default class, and empty if the claim wants a volume without a class.
	StorageClass *string
	AccessModes  []corev1.PersistentVolumeAccessMode
	Bytes        int64
	Block        bool
	// Selector selects volumes by their labels. It is in Kubernetes's text form.
	Selector string
}

// VolumeClaim is a PersistentVolumeClaim.
type VolumeClaim struct {
	Meta
	VolumeRequest
	// VolumeName is empty while the claim has no volume.
	VolumeName string
	// SelectedNode is the node for which the scheduler has asked a provisioner to make the volume.
	SelectedNode string
	Deleting     bool
	Lost         bool
	// New is set on a claim that is created together with the workload.
	New bool
}

// Kind implements Object.
func (*VolumeClaim) Kind() string { return "PersistentVolumeClaim" }

// Volume is a PersistentVolume.
type Volume struct {
	Meta
	Labels       map[string]string
	StorageClass string
	AccessModes  []corev1.PersistentVolumeAccessMode
	Bytes        int64
	Block        bool
	// NodeAffinity is nil for a volume that has none.
	NodeAffinity *nodeaffinity.NodeSelector
	// Where is NodeAffinity in the text form of a selector.
	Where string
	// OnlyOnHost is set if NodeAffinity allows just the nodes that have this value of the hostname label.
	OnlyOnHost string
	// Driver and Handle name a CSI volume, or an in-tree volume that a CSI driver serves. They are empty for any other.
	Driver, Handle string
	// Claim is the claim that the volume is bound to or kept for. It is zero if there is none.
	Claim Meta
	// Unavailable is set on a volume that is released, has failed or is being deleted.
	Unavailable bool
}

// Kind implements Object.
func (*Volume) Kind() string { return "PersistentVolume" }

// CSINode has the CSI drivers of the node of its name.
type CSINode struct {
	Meta
	Drivers map[string]NodeDriver
}

// Kind implements Object.
func (*CSINode) Kind() string { return "CSINode" }

// NodeDriver is one CSI driver on one node.
type NodeDriver struct {
	// TopologyKeys is the node labels by which the driver places volumes.
	TopologyKeys []string
	// MaxVolumes is nil if the driver has no limit.
	MaxVolumes *int32
}

// CSIDriver says how Kubernetes treats the driver of its name.
type CSIDriver struct {
	Meta
	// PublishesCapacity is set when the scheduler checks the driver's CSIStorageCapacity objects.
	PublishesCapacity bool
	AttachRequired    bool
}

// Kind implements Object.
func (*CSIDriver) Kind() string { return "CSIDriver" }

// StorageCapacity is a CSIStorageCapacity: what is left of one storage class on some nodes.
type StorageCapacity struct {
	Meta
	StorageClass string
	Nodes        labels.Selector
	// Bytes is the capacity that is left, and MaxVolumeBytes is the largest volume that can be made. Bytes is -1 if unknown.
	Bytes, MaxVolumeBytes int64
}

// Kind implements Object.
func (*StorageCapacity) Kind() string { return "CSIStorageCapacity" }

// VolumeAttachment is a volume that is attached to a node. Its Namespace is that node's name, so that List finds a node's attachments.
type VolumeAttachment struct {
	Meta
	VolumeName string
}

// Kind implements Object.
func (*VolumeAttachment) Kind() string { return "VolumeAttachment" }
