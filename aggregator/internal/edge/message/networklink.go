package message

import (
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/aggregator/internal/model/network"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// networkLink converts a link, and leaves out the values that are unknown.
func networkLink(link network.Link) *headroomv1.Link {
	m := &headroomv1.Link{Hops: int32(link.Hops)}
	if link.Latency > 0 {
		m.Latency = formatLatency(link.Latency)
	}
	if link.Bandwidth > 0 {
		m.Bandwidth = formatBandwidth(link.Bandwidth)
	}
	return m
}

func formatLatency(latency time.Duration) string {
	return strings.Replace(latency.String(), "µ", "u", 1)
}

func formatBandwidth(bitsPerSecond float64) string {
	rate := bitsPerSecond
	prefixes := []string{"", "k", "M", "G", "T"}
	for rate >= 1000 && len(prefixes) > 1 {
		rate /= 1000
		prefixes = prefixes[1:]
	}
	return strconv.FormatFloat(rate, 'f', -1, 64) + prefixes[0] + "bps"
}
