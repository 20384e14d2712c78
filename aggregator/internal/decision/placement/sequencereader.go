package placement

import "github.com/headroom/headroom/aggregator/internal/decision/placement/nodefit"

// sequenceReader gives one node the decisions of its signature without making them again. Use it only for the request's last pods.
type sequenceReader struct {
	table    *shapeTable
	sequence *copySequence
	node     *candidateNode
	pod      *podInfo
}

// readSequence returns nil for a node whose decisions must be made again.
func (p *planner) readSequence(number int, capacity *leafCapacity) *sequenceReader {
	if len(capacity.pod.Requests) > 0 || !capacity.sharing.Test(uint(number)) || capacity.table.copyCounts.Values()[number].individual {
		return nil
	}
	row := p.fleet.RowAt(number)
	return &sequenceReader{
		table:    capacity.table,
		sequence: capacity.table.sequenceOf(&row),
		node:     &candidateNode{NodeInfo: p.cluster.NodeInfo(row.Name, row.Node), State: nodefit.TotalsOnly(row.Node)},
		pod:      capacity.pod,
	}
}

// next returns the decision on the next copy, and assumes that copy on the node. It returns nil if the node refuses the copy.
func (r *sequenceReader) next() *evaluation {
	position := len(r.node.Assumed)
	if position == len(r.sequence.decisions) && !r.sequence.ended {
		r.sequence.addCopy(r.table.pod, r.table.clusterResources)
		r.table.decisionCount++
	}
	if position == len(r.sequence.decisions) {
		return nil
	}
	decision := r.sequence.decisions[position]
	decision.Grants = r.node.Node.Kubelet.Renamed(decision.Grants, r.sequence.model)
	e := &evaluation{candidateNode: r.node, Decision: nodefit.Decision{Decision: decision, Shape: r.pod.Shape}}

	after := *r.node
	after.Kubelet.Totals = after.Kubelet.Totals.With(r.pod.Shape)
	after.Assumed = append(after.Assumed, r.pod.PodSet)
	r.node = &after
	return e
}
