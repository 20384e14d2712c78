package message

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/service"
	"github.com/headroom/headroom/aggregator/internal/service/input"
	"github.com/headroom/headroom/aggregator/internal/service/nodes"
	"github.com/headroom/headroom/internal/vgpu"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// NodeQuery checks and converts a request for a page of nodes.
func NodeQuery(request *headroomv1.ListNodesRequest) (nodes.Query, error) {
	size, err := input.PageSize(request)
	if err != nil {
		return nodes.Query{}, err
	}
	from, err := base64.RawURLEncoding.DecodeString(request.GetPageToken())
	if err != nil {
		return nodes.Query{}, input.ErrPageToken
	}
	selector, err := labels.Parse(request.GetLabelSelector())
	if err != nil {
		return nodes.Query{}, service.Mark(service.ErrInvalid, fmt.Errorf("labelSelector: %w", err))
	}
	return nodes.Query{Selector: selector, From: string(from), Limit: size}, nil
}

// NodeList shows a page of nodes, without their snapshots.
func NodeList(page nodes.Page) *headroomv1.ListNodesResponse {
	response := &headroomv1.ListNodesResponse{NextPageToken: base64.RawURLEncoding.EncodeToString([]byte(page.Next))}
	for _, node := range page.Nodes {
		response.Nodes = append(response.Nodes, listedNode(node, node.StaleAt(page.StaleBefore)))
	}
	return response
}

// NodeWithSnapshot shows one node, with its snapshot if it has an exporter.
func NodeWithSnapshot(node *model.Node, stale bool) (*headroomv1.Node, error) {
	shown := listedNode(node, stale)
	shown.VgpuCards = cardUses(node)
	shown.HeldPods = heldPods(node)
	if node.Report == nil {
		return shown, nil
	}
	var err error
	shown.Snapshot, err = nodereport.Snapshot(node.Report)
	return shown, err
}

// cardUses shows what pods have of the cards that HAMi or Volcano shares.
func cardUses(node *model.Node) []*headroomv1.VGPUCardUse {
	var shown []*headroomv1.VGPUCardUse
	for _, system := range vgpu.Systems {
		cards, _ := node.CardsOf(system.Cards)
		uses, unassigned := model.CountCards(cards, node.Pods)
		for _, use := range uses {
			var pods []string
			for _, container := range use.Containers {
				pods = append(pods, container.Pod.Name)
			}
			shown = append(shown, &headroomv1.VGPUCardUse{
				Card:          nodereport.CardMessage(use.VGPUCard),
				UsedSlots:     use.UsedSlots,
				UsedMemoryMib: use.UsedMemoryMiB,
				UsedCores:     use.UsedCores,
				Pods:          slices.Compact(pods),
				Incomplete:    len(unassigned) > 0 || node.MayHaveMorePods,
			})
		}
	}
	return shown
}

func listedNode(node *model.Node, stale bool) *headroomv1.Node {
	shown := &headroomv1.Node{
		Name:    node.Name,
		Labels:  maps.Clone(node.Labels),
		Sample:  node.Sample,
		Stale:   stale,
		Summary: nodereport.Summary(node),
	}
	if !node.LastSeen.IsZero() {
		shown.LastSeen = timestamppb.New(node.LastSeen)
	}
	return shown
}

// DeletedNode returns the answer to a node's deletion. warning may be nil.
func DeletedNode(name string, warning *nodes.RecentlyHeard) *headroomv1.DeleteNodeResponse {
	response := &headroomv1.DeleteNodeResponse{Name: name}
	if warning != nil {
		response.Warnings = []string{fmt.Sprintf(
			"the exporter of %s was heard %v ago; unless it has been stopped, the node comes back with its next report",
			name, warning.Ago.Round(time.Second))}
	}
	return response
}
