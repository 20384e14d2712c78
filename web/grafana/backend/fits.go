package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// room is that of the fleet or of one node.
type room struct {
	count, possible int32
	limit           *headroomv1.Rejection
}

var roomFigures = []figure[room]{
	{"count", func(r room) float64 { return float64(r.count) }},
	{"possible", func(r room) float64 { return float64(r.possible) }},
}

func fits(ctx context.Context, c *client, q query) (answer, error) {
	counts, err := newTally(q, roomFigures, "count", "pod")
	if err != nil {
		return answer{}, err
	}
	path, body, err := fitsRequest(q)
	if err != nil {
		return answer{}, err
	}
	var reply headroomv1.Fits
	if err := c.call(ctx, http.MethodPost, path, nil, body, &reply); err != nil {
		return answer{}, err
	}
	names := distinct(mapped(reply.GetPods(), (*headroomv1.PodFits).GetPod))
	for i, pod := range reply.GetPods() {
		if counts.byNode {
			for _, node := range pod.GetNodes() {
				counts.add(room{node.GetCount(), node.GetPossible(), node.GetLimit()}, names[i], node.GetNode())
			}
			continue
		}
		whole := room{count: pod.GetCount(), possible: pod.GetPossible()}
		if limits := pod.GetLimits(); len(limits) > 0 {
			whole.limit = limits[0]
		}
		counts.add(whole, names[i])
	}
	limit := column("limit", counts.rows, func(row tallyRow[room]) *string { return known(row.count.limit.GetMessage()) })
	// The reply marks only the nodes that have room, and a count of 0 can be made up too.
	sample, err := c.hasSamples(ctx)
	return answer{counts.frames(limit), sample, reply.GetWarnings()}, err
}

func fitsRequest(q query) (path string, body []byte, err error) {
	limits, err := podLimits(q)
	switch hasManifest := strings.TrimSpace(q.Manifest) != ""; {
	case err != nil:
		return "", nil, err
	case hasManifest == (len(limits) > 0):
		return "", nil, errors.New("give either a manifest, or cpu, memory and devices")
	case hasManifest:
		return "/v1/fits/manifest", []byte(q.Manifest), nil
	}
	body, err = protojson.Marshal(&headroomv1.PlacementRequest{
		Pods: []*headroomv1.PodSpec{{Name: "pod", Containers: []*headroomv1.ContainerSpec{{Limits: limits}}}},
	})
	return "/v1/fits", body, err
}

func podLimits(q query) (map[string]string, error) {
	limits := map[string]string{}
	for name, amount := range map[string]string{"cpu": q.CPU, "memory": q.Memory} {
		if amount != "" {
			limits[name] = amount
		}
	}
	for _, device := range q.Devices {
		name, count, _ := strings.Cut(device, "=")
		if name, count = strings.TrimSpace(name), strings.TrimSpace(count); name == "" || count == "" {
			return nil, fmt.Errorf("devices: %.253q is not NAME=COUNT, such as nvidia.com/gpu=1", device)
		}
		if limits[name] != "" {
			return nil, fmt.Errorf("devices: %.253q is given twice", name)
		}
		limits[name] = count
	}
	return limits, nil
}
