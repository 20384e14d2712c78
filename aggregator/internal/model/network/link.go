package network

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/class"
)

// Link describes a network path. Each field is 0 when it is unknown.
type Link struct {
	Hops    int
	Latency time.Duration
	// Bandwidth is the lowest bandwidth along the path, in bits per second.
	Bandwidth float64
}

// ParseLink reads a link, of which any value may be left out. Each error begins with the name of the field.
func ParseLink(hops int32, latency, bandwidth string) (link Link, err error) {
	link.Hops = int(hops)
	if hops < 0 {
		return link, fmt.Errorf("hops: %d is negative", hops)
	}
	if latency != "" {
		link.Latency, err = time.ParseDuration(strings.ReplaceAll(latency, " ", ""))
		inRange := link.Latency > 0 && link.Latency <= time.Hour
		if err != nil || !inRange {
			return link, fmt.Errorf("latency: %.60q is not a time such as 2us or 1.5ms", latency)
		}
	}
	if bandwidth != "" {
		rate, unit, ok := class.ParseNumber(strings.TrimSpace(bandwidth))
		link.Bandwidth = rate.AsFloat64Slow()
		isRate := ok && unit
		if !isRate || link.Bandwidth < 1 {
			return link, fmt.Errorf("bandwidth: %.60q is not a rate such as 400Gbps", bandwidth)
		}
	}
	return link, nil
}

// Meets reports whether the link is known to be within a limit's latency and bandwidth.
func (l Link) Meets(limit Link) bool {
	if limit.Latency != 0 {
		known := l.Latency > 0
		if !known || l.Latency > limit.Latency {
			return false
		}
	}
	return l.Bandwidth >= limit.Bandwidth
}

// Misses reports whether the link is known to be outside a limit's latency or bandwidth.
func (l Link) Misses(limit Link) bool {
	tooSlow := limit.Latency > 0 && l.Latency > limit.Latency
	tooNarrow := l.Bandwidth > 0 && l.Bandwidth < limit.Bandwidth
	return tooSlow || tooNarrow
}

// joined returns the link between two nodes through a switch, given each node's link to that switch.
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

// or returns l with its unknown values taken from other.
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

// SwitchesAnnotation is the node annotation that gives, as JSON, the link from the node to each switch above it.
const SwitchesAnnotation = "network.qos.kubernetes.io/switches"

// ParseSwitches reads the value of a SwitchesAnnotation, which may be empty, into a Link for each switch.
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
