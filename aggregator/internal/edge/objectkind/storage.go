package objectkind

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

const (
	defaultClassAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultClassAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

// annotationsRead has every annotation that this package reads.
var annotationsRead = []string{
	defaultClassAnnotation,
	betaDefaultClassAnnotation,
	corev1.BetaStorageClassAnnotation,
	volumehelpers.AnnSelectedNode,
	networkResourceAnnotation,
	networkNodeSelectorAnnotation,
}

// These CSI drivers have taken over from in-tree plugins.
const (
	awsDriver       = "ebs.csi.aws.com"
	gceDriver       = "pd.csi.storage.gke.io"
	azureDiskDriver = "disk.csi.azure.com"
	cinderDriver    = "cinder.csi.openstack.org"
	vsphereDriver   = "csi.vsphere.vmware.com"
)

// driverOfPlugin has the CSI driver for each provisioner that is not one. The driver is empty where nothing makes volumes.
var driverOfPlugin = map[string]string{
	volumehelpers.NotSupportedProvisioner: "",
	"kubernetes.io/aws-ebs":               awsDriver,
	"kubernetes.io/gce-pd":                gceDriver,
	"kubernetes.io/azure-disk":            azureDiskDriver,
	"kubernetes.io/cinder":                cinderDriver,
	"kubernetes.io/vsphere-volume":        vsphereDriver,
}

func storageClass(object *storagev1.StorageClass) (kubeobject.Object, error) {
	provisioner, isPlugin := driverOfPlugin[object.Provisioner]
	if !isPlugin {
		provisioner = object.Provisioner
	}
	createdAt := object.CreationTimestamp.Unix()
	if object.CreationTimestamp.IsZero() {
		createdAt = math.MaxInt64 // The class has yet to be created.
	}
	return &kubeobject.StorageClass{
		Meta:                 metaOf(object.ObjectMeta),
		Provisioner:          provisioner,
		WaitForFirstConsumer: ptr.Deref(object.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
		AllowedTopologies:    object.AllowedTopologies,
		Default:              object.Annotations[defaultClassAnnotation] == "true" || object.Annotations[betaDefaultClassAnnotation] == "true",
		CreatedAt:            createdAt,
	}, nil
}

// VolumeRequest converts a claim or a claim template. Its errors begin with the field.
func VolumeRequest(meta metav1.ObjectMeta, spec *corev1.PersistentVolumeClaimSpec) (kubeobject.VolumeRequest, error) {
	request := kubeobject.VolumeRequest{
		StorageClass: spec.StorageClassName,
		AccessModes:  spec.AccessModes,
		Bytes:        bytesOf(spec.Resources.Requests.Storage()),
		Block:        ptr.Deref(spec.VolumeMode, "") == corev1.PersistentVolumeBlock,
	}
	if class, annotated := meta.Annotations[corev1.BetaStorageClassAnnotation]; annotated {
		request.StorageClass = &class
	}
	if spec.Selector == nil {
		return request, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return request, fmt.Errorf("spec.selector: %w", err)
	}
	request.Selector = selector.String()
	return request, nil
}

func bytesOf(quantity *resource.Quantity) int64 { return amount.Of(amount.Storage, *quantity) }

func volumeClaim(object *corev1.PersistentVolumeClaim) (kubeobject.Object, error) {
	request, err := VolumeRequest(object.ObjectMeta, &object.Spec)
	return &kubeobject.VolumeClaim{
		Meta:          metaOf(object.ObjectMeta),
		VolumeRequest: request,
		VolumeName:    object.Spec.VolumeName,
		SelectedNode:  object.Annotations[volumehelpers.AnnSelectedNode],
		Deleting:      object.DeletionTimestamp != nil,
		Lost:          object.Status.Phase == corev1.ClaimLost,
	}, err
}

func volume(object *corev1.PersistentVolume) (kubeobject.Object, error) {
	spec := &object.Spec
	phase := object.Status.Phase
	converted := &kubeobject.Volume{
		Meta:         metaOf(object.ObjectMeta),
		Labels:       object.Labels,
		StorageClass: volumehelpers.GetPersistentVolumeClass(object),
		AccessModes:  spec.AccessModes,
		Bytes:        bytesOf(spec.Capacity.Storage()),
		Block:        ptr.Deref(spec.VolumeMode, "") == corev1.PersistentVolumeBlock,
		Unavailable:  object.DeletionTimestamp != nil || phase == corev1.VolumeReleased || phase == corev1.VolumeFailed,
	}
	converted.Driver, converted.Handle = driverAndHandle(&spec.PersistentVolumeSource)
	if spec.ClaimRef != nil {
		converted.Claim = kubeobject.Meta{Namespace: cmp.Or(spec.ClaimRef.Namespace, corev1.NamespaceDefault), Name: spec.ClaimRef.Name}
	}
	if spec.NodeAffinity == nil || spec.NodeAffinity.Required == nil {
		return converted, nil
	}
	var err error
	converted.NodeAffinity, err = nodeaffinity.NewNodeSelector(spec.NodeAffinity.Required)
	if err != nil {
		return nil, fmt.Errorf("spec.nodeAffinity.required: %w", err)
	}
	terms := spec.NodeAffinity.Required.NodeSelectorTerms
	converted.Where = describeTerms(terms)
	converted.OnlyOnHost = onlyHost(terms)
	return converted, nil
}

func driverAndHandle(source *corev1.PersistentVolumeSource) (driver, handle string) {
	switch {
	case source.CSI != nil:
		return source.CSI.Driver, source.CSI.VolumeHandle
	case source.AWSElasticBlockStore != nil:
		return awsDriver, source.AWSElasticBlockStore.VolumeID
	case source.GCEPersistentDisk != nil:
		return gceDriver, source.GCEPersistentDisk.PDName
	case source.AzureDisk != nil:
		return azureDiskDriver, source.AzureDisk.DataDiskURI
	case source.Cinder != nil:
		return cinderDriver, source.Cinder.VolumeID
	case source.VsphereVolume != nil:
		return vsphereDriver, source.VsphereVolume.VolumePath
	}
	return "", ""
}

func describeTerms(terms []corev1.NodeSelectorTerm) string {
	var alternatives []string
	for _, term := range terms {
		var parts []string
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
				parts = append(parts, r.Key+"="+r.Values[0])
			} else {
				parts = append(parts, fmt.Sprintf("%s %s (%s)", r.Key, strings.ToLower(string(r.Operator)), strings.Join(r.Values, ",")))
			}
		}
		alternatives = append(alternatives, strings.Join(parts, ","))
	}
	return strings.Join(alternatives, " or ")
}

// onlyHost returns the one value of the hostname label that some terms allow, or "".
func onlyHost(terms []corev1.NodeSelectorTerm) string {
	if len(terms) != 1 {
		return ""
	}
	for _, r := range terms[0].MatchExpressions {
		if r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1 {
			return r.Values[0]
		}
	}
	return ""
}

func csiNode(object *storagev1.CSINode) (kubeobject.Object, error) {
	node := &kubeobject.CSINode{Meta: metaOf(object.ObjectMeta), Drivers: map[string]kubeobject.NodeDriver{}}
	for _, driver := range object.Spec.Drivers {
		converted := kubeobject.NodeDriver{TopologyKeys: driver.TopologyKeys}
		if driver.Allocatable != nil {
			converted.MaxVolumes = driver.Allocatable.Count
		}
		node.Drivers[driver.Name] = converted
	}
	return node, nil
}

func csiDriver(object *storagev1.CSIDriver) (kubeobject.Object, error) {
	return &kubeobject.CSIDriver{
		Meta:              metaOf(object.ObjectMeta),
		PublishesCapacity: ptr.Deref(object.Spec.StorageCapacity, false),
		AttachRequired:    ptr.Deref(object.Spec.AttachRequired, true),
	}, nil
}

func storageCapacity(object *storagev1.CSIStorageCapacity) (kubeobject.Object, error) {
	nodes, err := metav1.LabelSelectorAsSelector(object.NodeTopology)
	if err != nil {
		return nil, fmt.Errorf("nodeTopology: %w", err)
	}
	capacity := &kubeobject.StorageCapacity{Meta: metaOf(object.ObjectMeta), StorageClass: object.StorageClassName, Nodes: nodes, Bytes: -1}
	if object.Capacity != nil {
		capacity.Bytes = bytesOf(object.Capacity)
		capacity.MaxVolumeBytes = capacity.Bytes
	}
	if object.MaximumVolumeSize != nil {
		capacity.MaxVolumeBytes = bytesOf(object.MaximumVolumeSize)
	}
	return capacity, nil
}

func volumeAttachment(object *storagev1.VolumeAttachment) (kubeobject.Object, error) {
	return &kubeobject.VolumeAttachment{
		Meta:       kubeobject.Meta{Namespace: object.Spec.NodeName, Name: object.Name},
		VolumeName: ptr.Deref(object.Spec.Source.PersistentVolumeName, ""),
	}, nil
}
