// Package kubeletconfig reads the part of a kubelet's configuration that
// governs CPUs, memory and devices.
package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/collector/internal/objects"
	"github.com/headroom/headroom/internal/cpuset"
)

// Where a configuration came from.
const (
	FromConfigz = "configz"
	FromFile    = "file"
	FromFlags   = "flags"
)

// mostWithheld keeps sums of thousandths from overflowing, which would add to what pods may have.
const mostWithheld = 1 << 51

// Config is a validated configuration with its defaults filled in. It has no
// field that could hold a secret.
type Config struct {
	Source string `json:"-"`

	Kind                         string            `json:"kind,omitempty"`
	TopologyManagerPolicy        string            `json:"topologyManagerPolicy"`
	TopologyManagerScope         string            `json:"topologyManagerScope"`
	TopologyManagerPolicyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPUManagerPolicy             string            `json:"cpuManagerPolicy"`
	CPUManagerPolicyOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	CPUManagerReconcilePeriod    string            `json:"cpuManagerReconcilePeriod,omitempty"`
	MemoryManagerPolicy          string            `json:"memoryManagerPolicy"`
	FeatureGates                 map[string]bool   `json:"featureGates,omitempty"`
	ReservedSystemCPUs           string            `json:"reservedSystemCPUs,omitempty"`
	SystemReserved               map[string]string `json:"systemReserved,omitempty"`
	KubeReserved                 map[string]string `json:"kubeReserved,omitempty"`
	EvictionHard                 map[string]string `json:"evictionHard"`
	MaxPods                      int64             `json:"maxPods"`
	PodsPerCore                  int64             `json:"podsPerCore,omitempty"`
	PodLogsDir                   string            `json:"podLogsDir,omitempty"`
}

// ParseConfigz reads the kubelet's answer to /configz.
func ParseConfigz(data []byte) (*Config, error) {
	var reply struct {
		Config *Config `json:"kubeletconfig"`
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, err
	}
	if reply.Config == nil {
		return nil, errors.New("kubeletconfig: missing")
	}
	reply.Config.Source = FromConfigz
	if reply.Config.EvictionHard == nil { // The defaults are in already, so none is set.
		reply.Config.EvictionHard = map[string]string{}
	}
	if err := reply.Config.complete(); err != nil {
		return nil, err
	}
	return reply.Config, nil
}

func (c *Config) complete() error {
	for _, choice := range []struct {
		field   string
		value   *string
		allowed []string // The default is first.
	}{
		{"topologyManagerPolicy", &c.TopologyManagerPolicy, []string{"none", "best-effort", "restricted", "single-numa-node"}},
		{"topologyManagerScope", &c.TopologyManagerScope, []string{"container", "pod"}},
		{"cpuManagerPolicy", &c.CPUManagerPolicy, []string{"none", "static"}},
		{"memoryManagerPolicy", &c.MemoryManagerPolicy, []string{"None", "Static"}},
	} {
		*choice.value = cmp.Or(*choice.value, choice.allowed[0])
		if !slices.Contains(choice.allowed, *choice.value) {
			return fmt.Errorf("%s: %.40q is not one of %s", choice.field, *choice.value, strings.Join(choice.allowed, ", "))
		}
	}
	c.MaxPods = cmp.Or(c.MaxPods, 110)
	if c.MaxPods < 0 {
		return fmt.Errorf("maxPods: %d is negative", c.MaxPods)
	}
	reserved, err := cpuset.Parse(c.ReservedSystemCPUs)
	if err != nil {
		return fmt.Errorf("reservedSystemCPUs: %w", err)
	}
	c.ReservedSystemCPUs = reserved.String()
	if _, err := time.ParseDuration(cmp.Or(c.CPUManagerReconcilePeriod, "0s")); err != nil {
		return fmt.Errorf("cpuManagerReconcilePeriod: %w", err)
	}
	for field, amounts := range map[string]map[string]string{"systemReserved": c.SystemReserved, "kubeReserved": c.KubeReserved} {
		for name, text := range amounts {
			if amount, ok := objects.ParseQuantity(text); !ok {
				return fmt.Errorf("%s.%s: %.40q is not a quantity", field, name, text)
			} else if amount.CmpInt64(mostWithheld) > 0 {
				return fmt.Errorf("%s.%s: %.40q is more than any machine has", field, name, text)
			}
		}
	}
	if _, ok := c.evictionBytes(0); !ok {
		return fmt.Errorf("evictionHard: %.40q is not a quantity or a percentage", c.EvictionHard["memory.available"])
	}
	return nil
}

// ReconcilePeriod returns how often the CPU Manager corrects cpusets. c may be nil.
func (c *Config) ReconcilePeriod() time.Duration {
	if c != nil {
		if period, _ := time.ParseDuration(c.CPUManagerReconcilePeriod); period > 0 {
			return period
		}
	}
	return 10 * time.Second
}

// HasStrictReservation reports whether the option strict-cpu-reservation is on. c may be nil.
func (c *Config) HasStrictReservation() bool {
	if c == nil {
		return false
	}
	on, _ := strconv.ParseBool(c.CPUManagerPolicyOptions["strict-cpu-reservation"]) // An option that is not set is off.
	return on
}

// Withheld returns what the kubelet keeps from pods on a machine with this much memory.
func (c *Config) Withheld(machineBytes int64) (millicpus, memoryBytes int64) {
	for _, amounts := range []map[string]string{c.SystemReserved, c.KubeReserved} {
		cpu, _ := objects.ParseQuantity(amounts["cpu"])
		memory, _ := objects.ParseQuantity(amounts["memory"])
		millicpus += cpu.MilliValue()
		memoryBytes += memory.Value()
	}
	if c.ReservedSystemCPUs != "" { // It replaces both amounts.
		millicpus = int64(cpuset.MustParse(c.ReservedSystemCPUs).Len()) * 1000
	}
	eviction, _ := c.evictionBytes(machineBytes)
	return millicpus, memoryBytes + eviction
}

func (c *Config) evictionBytes(machineBytes int64) (bytes int64, ok bool) {
	threshold := cmp.Or(c.EvictionHard["memory.available"], "0")
	number, isShare := strings.CutSuffix(threshold, "%")
	if !isShare {
		amount, ok := objects.ParseQuantity(threshold)
		return amount.Value(), ok && amount.CmpInt64(mostWithheld) <= 0
	}
	percent, err := strconv.ParseFloat(number, 32)
	if percent == 100 { // The kubelet takes this to mean no threshold.
		return 0, true
	}
	// The kubelet keeps the share in 32 bits, which shows in the last digits of allocatable.
	return int64(float64(machineBytes) * float64(float32(percent)/100)), err == nil && percent >= 0 && percent < 100
}
