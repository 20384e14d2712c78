//go:build kubelet

package scheduler

import (
	"fmt"
	"strings"
)

// This file makes volumes and claims, all for the namespace red.

const (
	// limitedDriver can attach only a few volumes to some nodes.
	limitedDriver = "disk.example.com"
	// trackedDriver publishes CSIStorageCapacity objects.
	trackedDriver = "lvm.example.com"
)

func (c *testCluster) addStorage(r random, nodes []string) {
	const class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer, %s}"
	twoZones := fmt.Sprintf("allowedTopologies: [{matchLabelExpressions: [{key: %s, values: [za, %s]}]}]", zoneKey, r.pick("zb", "zc"))
	c.apply(class, "local", "kubernetes.io/no-provisioner", "")
	c.apply(class, "zonal", limitedDriver, twoZones)
	c.apply(class, "anywhere", limitedDriver, "")
	c.apply(class, "tracked", trackedDriver, "")
	c.apply("{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: %s}, spec: {storageCapacity: true}}", trackedDriver)

	for _, node := range nodes {
		c.apply(`{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s},
			spec: {drivers: [{name: %s, nodeID: %[1]s, allocatable: {count: %[3]d}}, {name: %s, nodeID: %[1]s}]}}`,
			node, limitedDriver, r.between(1, 3), trackedDriver)
		if r.percent(70) {
			c.addCapacity(r, hostKey, node)
		}
		if r.percent(40) {
			c.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: free-%s}, status: {phase: Available},
				spec: {storageClassName: local, capacity: {storage: %s}, accessModes: [ReadWriteOnce], local: {path: /mnt/disk}, %s}}`,
				node, r.pick("20Gi", "100Gi"), volumeAffinity(hostKey, node))
		}
		if r.percent(50) {
			c.addMountingPod(node, c.addBoundClaim("ReadWriteOnce", volumeAffinity(hostKey, node)))
		}
	}
	c.addCapacity(r, zoneKey, r.pick(zones...))
}

func (c *testCluster) addCapacity(r random, key, value string) {
	c.apply(`{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {namespace: default, name: %s},
		storageClassName: tracked, nodeTopology: {matchLabels: {%s: %[1]s}}, capacity: %[3]s, %s}`,
		value, key, r.pick("0", "30Gi", "50Gi", "200Gi"), r.pick("", "", "maximumVolumeSize: 20Gi", "maximumVolumeSize: 50Gi"))
}

func volumeAffinity(key, value string) string {
	return fmt.Sprintf("nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}", key, value)
}

// addBoundClaim returns the name of a new claim that is bound to a volume of limitedDriver. affinity may be empty.
func (c *testCluster) addBoundClaim(accessMode, affinity string) string {
	name := c.uniqueName("bound")
	c.apply(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, status: {phase: Bound},
		spec: {storageClassName: anywhere, capacity: {storage: 10Gi}, accessModes: [%s], claimRef: {namespace: red, name: %[1]s},
		csi: {driver: %[3]s, volumeHandle: %[1]s}, %[4]s}}`, name, accessMode, limitedDriver, affinity)
	c.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Bound},
		metadata: {namespace: red, name: %s, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
		spec: {storageClassName: anywhere, volumeName: %[1]s, accessModes: [%s], resources: {requests: {storage: 10Gi}}}}`, name, accessMode)
	return name
}

// addUnboundClaim returns the name of a new claim that waits for its first pod.
func (c *testCluster) addUnboundClaim(r random, class string) string {
	name := c.uniqueName("unbound")
	c.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: red, name: %s},
		spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}`,
		name, class, r.pick("10Gi", "30Gi", "50Gi", "100Gi"))
	return name
}

func (c *testCluster) addMountingPod(node, claim string) {
	p := pod{namespace: "red", name: "mounts-" + claim, app: "storage", version: "v1"}
	p.mount(claim)
	c.addRunningPod(node, p)
}

func (p *pod) mount(claims ...string) {
	var volumes []string
	for _, claim := range claims {
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", claim))
	}
	p.add("volumes: [%s]", strings.Join(volumes, ", "))
}
