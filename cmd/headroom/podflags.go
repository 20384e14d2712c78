package main

import (
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// podFlags describe a pod of one container whose requests equal its limits.
type podFlags struct {
	cpus      string
	memory    string
	hugePages []string
	devices   []string
	classes   []string
}

func (f *podFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.cpus, "cpus", "", "`amount` of CPU that the pod requests, such as 8 or 500m")
	flags.StringVar(&f.memory, "memory", "", "`amount` of memory that the pod requests, such as 32Gi")
	flags.StringSliceVar(&f.hugePages, "hugepages", nil, "huge pages that the pod requests, as `SIZE=AMOUNT`, such as 1Gi=8Gi; repeatable")
	flags.StringSliceVar(&f.devices, "device", nil, "devices that the pod requests, as `RESOURCE=COUNT`, such as nvidia.com/gpu=2; repeatable")
	flags.StringSliceVar(&f.classes, "class", nil,
		"a class or declared resource that the pod requests, as `NAME=AMOUNT`, such as gpu.high.mem=2 or bandwidth=2.5; repeatable")
}

func (f *podFlags) isSet() bool {
	return f.cpus != "" || f.memory != "" || len(f.hugePages)+len(f.devices)+len(f.classes) > 0
}

// fill gives pod its one container. It returns a note if the pod is not Guaranteed.
func (f *podFlags) fill(pod *headroomv1.PodSpec) ([]string, error) {
	amounts := map[string]string{}
	for _, flag := range []struct {
		name   string
		values []string
		parse  func(string) (resource, amount string, err error)
	}{
		{"--cpus", listOfOne(f.cpus), parseCPUs},
		{"--memory", listOfOne(f.memory), parseMemory},
		{"--hugepages", f.hugePages, parseHugePages},
		{"--device", f.devices, parseDevice},
		{"--class", f.classes, parseClass},
	} {
		for _, value := range flag.values {
			name, amount, err := flag.parse(value)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", flag.name, err)
			}
			if _, repeated := amounts[name]; repeated {
				return nil, fmt.Errorf("%s: %s is given twice", flag.name, name)
			}
			amounts[name] = amount
		}
	}
	pod.Containers = []*headroomv1.ContainerSpec{{Name: "app", Requests: amounts, Limits: amounts}}

	const consequence = ", so it gets no exclusive CPUs or pinned memory; give both for a Guaranteed pod"
	switch {
	case f.cpus == "" && f.memory == "":
		return []string{"without --cpus and --memory the pod is taken to be BestEffort" + consequence}, nil
	case f.cpus == "":
		return []string{"with --memory but no --cpus the pod is taken to be Burstable" + consequence}, nil
	case f.memory == "":
		return []string{"with --cpus but no --memory the pod is taken to be Burstable" + consequence}, nil
	}
	return nil, nil
}

// listOfOne returns a flag's value as a list, which is empty if the flag was not given.
func listOfOne(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// These patterns accept less than Kubernetes's quantities do, to catch mistakes such as 512m of memory.
var (
	cpuAmount   = regexp.MustCompile(`^(\d{1,9}m?|\d{0,9}\.\d{1,3})$`)
	classAmount = regexp.MustCompile(`^(\d{1,12}m|\d{0,12}\.?\d{1,3}([kMGT]|[KMGT]i)?)$`)
	byteAmount  = regexp.MustCompile(`^(\d{1,18}|\d{1,12}(k|Ki)|\d{1,9}(\.\d{1,3})?(M|G|Mi|Gi)|\d{1,6}(\.\d{1,3})?(T|Ti))$`)
)

func parseCPUs(text string) (name, amount string, err error) {
	if quantity, ok := parseAmount(text, cpuAmount); !ok || quantity.IsZero() {
		return "", "", fmt.Errorf("%q is not an amount of CPU such as 8, 1.5 or 500m", text)
	}
	return "cpu", text, nil
}

func parseMemory(text string) (name, amount string, err error) {
	quantity, ok := parseAmount(text, byteAmount)
	if !ok {
		return "", "", fmt.Errorf("%q is not an amount of memory such as 512Mi or 32Gi", text)
	}
	if quantity.Value() < 1<<20 {
		return "", "", fmt.Errorf("%s is %d bytes, too little to start a container; give a unit, as in 512Mi or 32Gi", text, quantity.Value())
	}
	return "memory", text, nil
}

func parseHugePages(text string) (name, amount string, err error) {
	sizeText, amount, _ := strings.Cut(strings.TrimPrefix(text, "hugepages-"), "=")
	size, sizeOK := parseAmount(sizeText, byteAmount)
	total, totalOK := parseAmount(amount, byteAmount)
	wellFormed := sizeOK && totalOK && !total.IsZero()
	switch {
	case !wellFormed:
		return "", "", fmt.Errorf("%q is not SIZE=AMOUNT, such as 2Mi=512Mi or 1Gi=8Gi", text)
	case bits.OnesCount64(uint64(size.Value())) != 1:
		return "", "", fmt.Errorf("%s is not a page size such as 2Mi or 1Gi", sizeText)
	case total.Value()%size.Value() != 0:
		return "", "", fmt.Errorf("%s bytes are not a whole number of %s pages; give the amount of memory, as in 1Gi=8Gi", amount, sizeText)
	}
	return "hugepages-" + resource.NewQuantity(size.Value(), resource.BinarySI).String(), amount, nil
}

func parseDevice(text string) (name, amount string, err error) {
	name, amount, hasAmount := strings.Cut(text, "=")
	if !hasAmount {
		amount = "1"
	}
	if domain, rest, _ := strings.Cut(name, "/"); domain == "" || rest == "" {
		return "", "", fmt.Errorf("%q is not a resource with a domain, such as nvidia.com/gpu", name)
	}
	if count, err := strconv.ParseInt(amount, 10, 32); err != nil || count < 1 {
		return "", "", fmt.Errorf("%q is not a whole number of devices above zero", amount)
	}
	return name, amount, nil
}

func parseClass(text string) (name, amount string, err error) {
	name, amount, hasAmount := strings.Cut(text, "=")
	if !hasAmount {
		amount = "1"
	}
	quantity, ok := parseAmount(amount, classAmount)
	wellFormed := name != "" && ok && !quantity.IsZero()
	if !wellFormed {
		return "", "", fmt.Errorf("%q is not NAME=AMOUNT, such as gpu.high.mem=2, or 0.5 for half a device", text)
	}
	const prefix = "class.headroom.dev/"
	return prefix + strings.TrimPrefix(name, prefix), amount, nil
}

func parseAmount(text string, pattern *regexp.Regexp) (resource.Quantity, bool) {
	if !pattern.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}
