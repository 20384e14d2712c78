package metrics

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

// unknown is the label value for what no source tells.
const unknown = "unknown"

// sections gives the order of the exposition and of the reference page.
var sections = []*section{machineSection, poolSection, ownerSection, deviceSection, attributeSection, kubeletSection, statusSection}

type section struct {
	title    string
	families []*family
}

type family struct {
	name, help string
	kind       dto.MetricType
	labels     []string
	// ownerLabelsAt is the index at which the labels namespace, pod and container begin, or -1.
	ownerLabelsAt int
}

// metric declares a counter if name ends in _total, and else a gauge.
func (s *section) metric(name, help string, labels ...string) *family {
	f := &family{
		name:          name,
		help:          help,
		kind:          dto.MetricType_GAUGE,
		labels:        labels,
		ownerLabelsAt: slices.Index(labels, "namespace"),
	}
	if strings.HasSuffix(name, "_total") {
		f.kind = dto.MetricType_COUNTER
	}
	s.families = append(s.families, f)
	return f
}
