package kubeletconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// Flags is a kubelet's command line.
type Flags struct {
	// Complete is true if the flags come from the running process, so that a missing flag was not given.
	Complete bool
	values   map[string][]string
	// err is set if the process takes flags from a file that cannot be read.
	err error
}

func parseArgs(args []string) map[string][]string {
	values := map[string][]string{}
	for i, arg := range args {
		flag, isFlag := strings.CutPrefix(arg, "--")
		if !isFlag {
			continue
		}
		name, value, joined := strings.Cut(flag, "=")
		if !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		name = strings.ReplaceAll(name, "_", "-")
		values[name] = append(values[name], value)
	}
	return values
}

// value returns the last value of a flag, or "".
func (f Flags) value(name string) string {
	if values := f.values[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Path returns a flag's value as a path below the host's root.
func (f Flags) Path(name string) (value string, given bool) {
	return BelowRoot(f.value(name)), f.value(name) != ""
}

// BelowRoot turns a path as the host sees it into one for an fs.FS.
func BelowRoot(hostPath string) string { return cmp.Or(path.Clean("/" + hostPath)[1:], ".") }

// pairs reads every use of a flag such as a=1,b=2. It is nil if there is none.
func (f Flags) pairs(name, separator string) map[string]string {
	if f.values[name] == nil {
		return nil
	}
	found := map[string]string{}
	for pair := range strings.SplitSeq(strings.ToValidUTF8(strings.Join(f.values[name], ","), "?"), ",") { // A snapshot holds only UTF-8.
		if key, value, ok := strings.Cut(pair, separator); ok {
			found[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return found
}

// apply lets each flag replace its field, except feature gates, which are merged.
func (f Flags) apply(c *Config) error {
	for name, field := range map[string]*string{
		"topology-manager-policy":      &c.TopologyManagerPolicy,
		"topology-manager-scope":       &c.TopologyManagerScope,
		"cpu-manager-policy":           &c.CPUManagerPolicy,
		"cpu-manager-reconcile-period": &c.CPUManagerReconcilePeriod,
		"memory-manager-policy":        &c.MemoryManagerPolicy,
		"reserved-cpus":                &c.ReservedSystemCPUs,
	} {
		*field = cmp.Or(f.value(name), *field)
	}
	for name, field := range map[string]*map[string]string{
		"topology-manager-policy-options": &c.TopologyManagerPolicyOptions,
		"cpu-manager-policy-options":      &c.CPUManagerPolicyOptions,
		"system-reserved":                 &c.SystemReserved,
		"kube-reserved":                   &c.KubeReserved,
	} {
		if given := f.pairs(name, "="); given != nil {
			*field = given
		}
	}
	if given := f.pairs("eviction-hard", "<"); given != nil {
		c.EvictionHard = given
	}
	var errs []error
	for name, field := range map[string]*int64{"max-pods": &c.MaxPods, "pods-per-core": &c.PodsPerCore} {
		if text := f.value(name); text != "" {
			var err error
			*field, err = strconv.ParseInt(text, 10, 32)
			if err != nil {
				errs = append(errs, fmt.Errorf("the kubelet's --%s: %.40q is not a number", name, text))
			}
		}
	}
	for gate, text := range f.pairs("feature-gates", "=") {
		on, err := strconv.ParseBool(text)
		if err != nil {
			errs = append(errs, fmt.Errorf("the kubelet's --feature-gates: %s is not true or false", gate))
		}
		if c.FeatureGates == nil {
			c.FeatureGates = map[string]bool{}
		}
		c.FeatureGates[gate] = on
	}
	return errors.Join(errs...)
}

// NodeName returns the name that the flags give the node, or "".
func (f Flags) NodeName() string {
	return strings.ToLower(strings.TrimSpace(f.value("hostname-override")))
}
