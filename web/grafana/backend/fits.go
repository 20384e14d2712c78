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

// fitCount says how many more copies of a pod fit in the fleet or on one node, and what runs out first.
type fitCount struct {
	count, possible int32
	limit           *headroomv1.Rejection
}

var fitsFigures = []figure[fitCount]{
	{"count", func(r fitCount) float64 { return float64(r.count) }},
	{"possible", func(r fitCount) float64 { return float64(r.possible) }},
}

func fits(ctx context.Context, c *client, q query) (answer, error) {
	counts, err := newCountTable(q, fitsFigures, "count", "pod")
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
				counts.add(fitCount{node.GetCount(), node.GetPossible(), node.GetLimit()}, names[i], node.GetNode())
			}
			continue
		}
		whole := fitCount{count: pod.GetCount(), possible: pod.GetPossible()}
		if limits := pod.GetLimits(); len(limits) > 0 {
			whole.limit = limits[0]
		}
		counts.add(whole, names[i])
	}
	limit := column("limit", counts.rows, func(row countRow[fitCount]) *string { return nullIfZero(row.count.limit.GetMessage()) })
	// The reply lists only the nodes on which the pod fits, so it cannot show whether a count of 0 comes from sample nodes.
	sample, err := c.hasSamples(ctx)
	return answer{counts.frames(limit), sample, reply.GetWarnings()}, err
}

func fitsRequest(q query) (path string, body []byte, err error) {
	limits, err := podLimits(q)
	if err != nil {
		return "", nil, err
	}
	hasManifest := strings.TrimSpace(q.Manifest) != ""
	hasLimits := len(limits) > 0
	if hasManifest == hasLimits {
		return "", nil, errors.New("give either a manifest, or cpu, memory and devices")
	}
	if hasManifest {
		return "/v1/fits/manifest", []byte(q.Manifest), nil
	}
	body, err = protojson.Marshal(&headroomv1.PlacementRequest{
		Pods: []*headroomv1.PodSpec{{Name: "pod", Containers: []*headroomv1.ContainerSpec{{Limits: limits}}}},
	})
	return "/v1/fits", body, err
}

func podLimits(q query) (map[string]string, error) {
	limits := map[string]string{}
	if q.CPU != "" {
		limits["cpu"] = q.CPU
	}
	if q.Memory != "" {
		limits["memory"] = q.Memory
	}
	for _, device := range q.Devices {
		name, count, _ := strings.Cut(device, "=")
		name = strings.TrimSpace(name)
		count = strings.TrimSpace(count)
		if name == "" || count == "" {
			return nil, fmt.Errorf("devices: %.253q is not NAME=COUNT, such as nvidia.com/gpu=1", device)
		}
		if limits[name] != "" {
			return nil, fmt.Errorf("devices: %.253q is given twice", name)
		}
		limits[name] = count
	}
	return limits, nil
}
