package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

type deviceRow struct {
	*headroomv1.Device
	node   string
	owners []string
}

func deviceTable(ctx context.Context, c *client, q query) (answer, error) {
	nodes, err := c.tableNodes(ctx, q)
	if err != nil {
		return answer{}, err
	}
	var rows []deviceRow
	for _, node := range nodes {
		owners := deviceOwners(node.GetSnapshot())
		for _, d := range node.GetSnapshot().GetDevices() {
			if len(q.Resources) == 0 || slices.Contains(q.Resources, d.GetResource()) {
				rows = append(rows, deviceRow{d, node.GetName(), owners[deviceKey{d.GetResource(), d.GetPool(), d.GetId()}]})
			}
		}
	}
	return nodeTable(nodes,
		column("node", rows, func(r deviceRow) string { return r.node }),
		column("resource", rows, deviceRow.GetResource),
		column("pool", rows, func(r deviceRow) *string { return nullIfZero(r.GetPool()) }),
		column("device", rows, deviceRow.GetId),
		column("state", rows, func(r deviceRow) string { return word(r.GetState(), "DEVICE_STATE_") }),
		column("numaNodes", rows, func(r deviceRow) *string {
			return nullIfZero(strings.Join(mapped(r.GetNumaNodes(), func(id int32) string { return strconv.Itoa(int(id)) }), ","))
		}),
		column("owners", rows, func(r deviceRow) *string { return nullIfZero(strings.Join(r.owners, ", ")) }),
		column("model", rows, func(r deviceRow) *string { return nullIfZero(r.GetAttributes()["model"]) }),
		column("pciAddress", rows, func(r deviceRow) *string { return nullIfZero(r.GetPciAddress()) }),
		column("uuid", rows, func(r deviceRow) *string { return nullIfZero(r.GetUuid()) }),
	), nil
}

type deviceKey struct{ resource, pool, id string }

// deviceOwners names pods as NAMESPACE/NAME, and containers outside Kubernetes by their own names.
func deviceOwners(snapshot *headroomv1.NodeSnapshot) map[deviceKey][]string {
	owners := map[deviceKey][]string{}
	add := func(owner string, container *headroomv1.Container) {
		for _, a := range container.GetDevices() {
			key := deviceKey{a.GetResource(), a.GetPool(), cmp.Or(a.GetDevice(), a.GetId())}
			if !slices.Contains(owners[key], owner) {
				owners[key] = append(owners[key], owner)
			}
		}
	}
	for _, pod := range snapshot.GetPods() {
		for _, container := range pod.GetContainers() {
			add(pod.GetNamespace()+"/"+pod.GetName(), container)
		}
	}
	for _, container := range snapshot.GetContainers() {
		add(container.GetName(), container)
	}
	return owners
}
