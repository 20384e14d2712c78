package network

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Link is the figures of a path. Each is 0 when unknown.
type Link struct {
	Hops    int
	Latency time.Duration
	// Bandwidth is the narrowest on the way, in bits a second.
	Bandwidth float64
}

// ParseLink reads figures, of which any may be left out. Its errors begin with the field.
func ParseLink(hops int32, latency, bandwidth string) (link Link, err error) {
	link.Hops = int(hops)
	if hops < 0 {
		return link, fmt.Errorf("hops: %d is negative", hops)
	}
	if latency != "" {
		link.Latency, err = time.ParseDuration(strings.ReplaceAll(latency, " ", ""))
		if err != nil || link.Latency <= 0 || link.Latency > time.Hour {
			return link, fmt.Errorf("latency: %.60q is not a time such as 2us or 1.5ms", latency)
		}
	}
	if bandwidth != "" {
		rate, unit, ok := class.ParseNumber(strings.TrimSpace(bandwidth))
		link.Bandwidth = rate.AsFloat64Slow()
		if !ok || !unit || link.Bandwidth < 1 {
			return link, fmt.Errorf("bandwidth: %.60q is not a rate such as 400Gbps", bandwidth)
		}
	}
	return link, nil
}

// Message leaves out what is unknown.
func (l Link) Message() *headroomv1.Link {
	m := &headroomv1.Link{Hops: int32(l.Hops)}
	if l.Latency > 0 {
		m.Latency = strings.Replace(l.Latency.String(), "µ", "u", 1)
	}
	if rate, units := l.Bandwidth, []string{"", "k", "M", "G", "T"}; rate > 0 {
		for ; rate >= 1000 && len(units) > 1; units = units[1:] {
			rate /= 1000
		}
		m.Bandwidth = strconv.FormatFloat(rate, 'f', -1, 64) + units[0] + "bps"
	}
	return m
}

// Meets reports whether the figures are known to be within a limit's latency and bandwidth.
func (l Link) Meets(limit Link) bool {
	return (limit.Latency == 0 || l.Latency > 0 && l.Latency <= limit.Latency) && l.Bandwidth >= limit.Bandwidth
}

// Misses reports whether they are known not to be.
func (l Link) Misses(limit Link) bool {
	return limit.Latency > 0 && l.Latency > limit.Latency || l.Bandwidth > 0 && l.Bandwidth < limit.Bandwidth
}

// joined returns the path of two nodes through a switch, from theirs to it.
func joined(a, b Link) (both Link) {
	if a.Hops > 0 && b.Hops > 0 {
		both.Hops = a.Hops + b.Hops
	}
	if a.Latency > 0 && b.Latency > 0 {
		both.Latency = a.Latency + b.Latency
	}
	both.Bandwidth = min(a.Bandwidth, b.Bandwidth)
	return both
}

// or fills in what l lacks.
func (l Link) or(other Link) Link {
	if l.Hops == 0 {
		l.Hops = other.Hops
	}
	if l.Latency == 0 {
		l.Latency = other.Latency
	}
	if l.Bandwidth == 0 {
		l.Bandwidth = other.Bandwidth
	}
	return l
}

// SwitchesAnnotation gives, as JSON, the figures from a node to each switch above it.
const SwitchesAnnotation = "network.qos.kubernetes.io/switches"

// ParseSwitches reads a SwitchesAnnotation into a Link by switch. It may be empty.
func ParseSwitches(annotation string) (map[string]Link, error) {
	if annotation == "" {
		return nil, nil
	}
	var written map[string]struct {
		Distance           int32
		Latency, Bandwidth string
	}
	if err := json.Unmarshal([]byte(annotation), &written); err != nil {
		return nil, fmt.Errorf("not a JSON object of switches with distance, latency and bandwidth: %w", err)
	}
	links := make(map[string]Link, len(written))
	for name, w := range written {
		link, err := ParseLink(w.Distance, w.Latency, w.Bandwidth)
		if err != nil {
			return nil, fmt.Errorf("%.60s.%w", name, err)
		}
		links[name] = link
	}
	return links, nil
}
