package message

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/topologyinfo"
	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

const (
	// maxLintExamples is how many nodes or parents a finding names.
	maxLintExamples = 5
	// maxLintFindings is how many findings of one check in one topology an answer lists.
	maxLintFindings = 100
)

// TopologyLint words the findings about some topologies.
func TopologyLint(result topologyinfo.LintResult) *headroomv1.LintTopologiesResponse {
	response := &headroomv1.LintTopologiesResponse{Topologies: result.Topologies}
	saidOfDetected := map[string]bool{}
	for _, group := range result.Groups {
		findings := topologyFindings(group)
		if group.Topology != nil && group.Topology.Detected {
			// All detected topologies begin with the same regions and zones, so their findings would repeat.
			findings = slices.DeleteFunc(findings, func(f *headroomv1.TopologyFinding) bool { return saidOfDetected[f.GetMessage()] })
			for _, finding := range findings {
				saidOfDetected[finding.GetMessage()] = true
			}
		}
		response.Findings = append(response.Findings, limitTopologyFindings(findings)...)
	}
	return response
}

// topologyFindings words the findings of one check.
func topologyFindings(group topologyinfo.FindingGroup) (findings []*headroomv1.TopologyFinding) {
	for _, finding := range group.Findings {
		m := topologyFindingOf(finding.Cause)
		if group.Topology != nil {
			m.Topology = group.Topology.Name
		}
		m.NodeCount = int32(len(finding.Nodes))
		m.Nodes = finding.Nodes[:min(maxLintExamples, len(finding.Nodes))]
		findings = append(findings, m)
	}
	switch group.Findings[0].Cause.(type) {
	case topologyinfo.UnreadableAnnotation, topologyinfo.SwitchLatencyFalls, topologyinfo.MissingLabel:
		// These findings come in the order of their first nodes, which would mean nothing to a reader.
		slices.SortFunc(findings, func(a, b *headroomv1.TopologyFinding) int { return strings.Compare(a.GetMessage(), b.GetMessage()) })
	}
	return findings
}

// limitTopologyFindings replaces the findings past the limit with one that counts them.
func limitTopologyFindings(findings []*headroomv1.TopologyFinding) []*headroomv1.TopologyFinding {
	if len(findings) <= maxLintFindings {
		return findings
	}
	leftOut := &headroomv1.TopologyFinding{
		Topology: findings[0].GetTopology(),
		Cause:    findings[0].GetCause(),
		Warning:  findings[0].GetWarning(),
		Message:  fmt.Sprintf("%d more like these are left out", len(findings)-maxLintFindings),
	}
	return append(findings[:maxLintFindings], leftOut)
}

// topologyFindingOf returns a finding with the cause's code and sentence. A finding that is not a warning is an error.
func topologyFindingOf(cause topologyinfo.Cause) *headroomv1.TopologyFinding {
	m := &headroomv1.TopologyFinding{}
	switch cause := cause.(type) {
	case topologyinfo.UnreadableAnnotation:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_UNREADABLE_ANNOTATION
		m.Message = fmt.Sprintf("the annotation %s is passed over: %s", network.SwitchesAnnotation, cause.ParseError)
	case topologyinfo.LevelLatencyFalls:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS
		m.Message = fmt.Sprintf("a higher level has a lower latency: it falls from %s to %s", latencyAtLevel(cause.Lower), latencyAtLevel(cause.Upper))
	case topologyinfo.SwitchLatencyFalls:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_LATENCY_FALLS
		m.Message = fmt.Sprintf("in the annotation %s, a higher level has a lower latency: it falls from %s to %s",
			network.SwitchesAnnotation, latencyAtSwitch(cause.Lower), latencyAtSwitch(cause.Upper))
	case topologyinfo.SeveralParents:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_SEVERAL_PARENTS
		m.Warning = true
		m.Message = severalParentsSentence(cause)
	case topologyinfo.ImportNote:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_IMPORT_NOTE
		m.Warning = true
		m.Message = cause.Note
	case topologyinfo.MissingLabel:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_MISSING_LABEL
		m.Warning = true
		m.Message = fmt.Sprintf("a node without the label %s is in no %s, and near no other", cause.Label, cause.Level)
	case topologyinfo.NotInFleet:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_FLEET
		m.Warning = true
		m.Message = "the tree names nodes that the fleet lacks"
	case topologyinfo.NotInTree:
		m.Cause = headroomv1.FindingCause_FINDING_CAUSE_NOT_IN_TREE
		m.Warning = true
		m.Message = "the tree leaves out nodes of the fleet, so its gangs cannot use them"
	}
	return m
}

func latencyAtLevel(tier topologyinfo.Tier) string {
	if tier.Level == "" {
		return formatLatency(tier.Latency) + " at the whole cluster"
	}
	return formatLatency(tier.Latency) + " at level " + tier.Level
}

func latencyAtSwitch(tier topologyinfo.Tier) string {
	return fmt.Sprintf("%s at %s %s", formatLatency(tier.Latency), tier.Level, tier.Switch)
}

func severalParentsSentence(cause topologyinfo.SeveralParents) string {
	examples := strings.Join(cause.Parents[:min(maxLintExamples, len(cause.Parents))], ", ")
	if len(cause.Parents) > maxLintExamples {
		examples += ", ..."
	}
	return fmt.Sprintf("%s %s is under %d parents (%s), and counts as a different unit under each",
		cause.Level, cause.Unit, len(cause.Parents), examples)
}
