package prepare

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/headroom/headroom/cmd/headroom/internal/kubeapi"
)

// PostgresPlan describes the Postgres that the chart installs. Its Service, its Secret and its claim are named NAME-postgres.
type PostgresPlan struct {
	// URLSecret and URLKey say where the aggregator reads its database's URL. A URL that is there already stays.
	URLSecret string
	URLKey    string

	Size         resource.Quantity
	StorageClass string
	// HostPath is the folder for the data on Plan.Node, if StorageClass is empty and the cluster has no default one.
	// It is empty on OpenShift, where Postgres gets an arbitrary user who cannot write to a folder of the node.
	HostPath string
}

func (r *release) preparePostgres(ctx context.Context) error {
	name := r.Name + "-postgres"
	host := name + "." + r.Namespace + ".svc"
	own, err := r.updateSecret(ctx, name, func(data secretData) error {
		if len(data["password"]) == 0 {
			data["password"] = []byte(rand.Text())
		}
		return issueIfMissing(data, serverTemplate([]string{host}))
	})
	if err != nil {
		return err
	}

	address := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword("headroom", string(own["password"])),
		Host:     host,
		Path:     "postgres",
		RawQuery: "sslmode=verify-full&sslrootcert=/etc/headroom/database/postgres.crt",
	}
	if err := r.publishURL(ctx, address, own[certificateKey]); err != nil {
		return err
	}
	return r.prepareClaim(ctx, name)
}

// publishURL writes the Secret from which the aggregator reads the database's URL, unless that Secret names another database.
func (r *release) publishURL(ctx context.Context, address url.URL, certificate []byte) error {
	plan := r.Postgres
	data, err := r.readSecret(ctx, plan.URLSecret)
	if err != nil {
		return err
	}
	if len(data) > 0 && !bytes.Contains(data[plan.URLKey], []byte("@"+address.Host+"/")) {
		r.log.Warn("the Secret names another database, so the Postgres that the chart installs is unused; set postgres.enabled=false", "secret", plan.URLSecret)
		return nil
	}

	secret := &corev1.Secret{
		ObjectMeta: r.metadata(plan.URLSecret),
		Data:       secretData{plan.URLKey: []byte(address.String()), "postgres.crt": certificate},
	}
	return r.write(ctx, "secrets", secret.Name, secret)
}

func (r *release) prepareClaim(ctx context.Context, name string) error {
	err := r.api.Get(ctx, kubeapi.CorePath(r.Namespace, "persistentvolumeclaims", name), &corev1.PersistentVolumeClaim{})
	if !apierrors.IsNotFound(err) {
		return err
	}

	claim := &corev1.PersistentVolumeClaim{ObjectMeta: r.metadata(name)}
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: r.Postgres.Size}
	if err := r.chooseStorage(ctx, claim); err != nil {
		return fmt.Errorf("find storage for Postgres: %w", err)
	}
	return r.write(ctx, "persistentvolumeclaims", name, claim)
}

// chooseStorage sets a claim's StorageClass or its volume, unless the cluster's default StorageClass will serve it.
func (r *release) chooseStorage(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if r.Postgres.StorageClass != "" {
		claim.Spec.StorageClassName = &r.Postgres.StorageClass
		return nil
	}

	var classes storagev1.StorageClassList
	if err := r.api.Get(ctx, "/apis/storage.k8s.io/v1/storageclasses", &classes); err != nil {
		return err
	}
	isDefault := func(c storagev1.StorageClass) bool {
		return c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}
	if slices.ContainsFunc(classes.Items, isDefault) {
		return nil
	}

	if r.Postgres.HostPath == "" {
		return errors.New("the cluster has no default StorageClass; set postgres.storageClass")
	}

	r.log.Warn("the cluster has no default StorageClass, so Postgres keeps its data on one node", "node", r.Node, "folder", r.Postgres.HostPath)
	var node corev1.Node
	if err := r.api.Get(ctx, "/api/v1/nodes/"+r.Node, &node); err != nil {
		return err
	}
	volume := r.volumeOnNode(claim, node.Labels[corev1.LabelHostname])
	claim.Spec.StorageClassName = new("")
	claim.Spec.VolumeName = volume.Name
	err := r.api.Create(ctx, "/api/v1/persistentvolumes", volume)
	if apierrors.IsAlreadyExists(err) {
		// The volume has outlived an earlier claim. Without that claim's UID it can be bound again.
		patch := map[string]any{"spec": map[string]any{"claimRef": map[string]any{"uid": nil}}}
		err = r.api.Patch(ctx, "/api/v1/persistentvolumes/"+volume.Name, patch)
	}
	return err
}

func (r *release) volumeOnNode(claim *corev1.PersistentVolumeClaim, hostname string) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{hostname}}
	return &corev1.PersistentVolume{
		ObjectMeta: r.metadata(r.Namespace + "-" + claim.Name),
		Spec: corev1.PersistentVolumeSpec{
			Capacity:    claim.Spec.Resources.Requests,
			AccessModes: claim.Spec.AccessModes,
			ClaimRef:    &corev1.ObjectReference{Namespace: r.Namespace, Name: claim.Name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: r.Postgres.HostPath, Type: new(corev1.HostPathDirectoryOrCreate)},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}}},
			},
		},
	}
}
