package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func podFrom(t *testing.T, args string) (*headroomv1.PodSpec, []string, error) {
	t.Helper()
	var f podFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.register(flags)
	if err := flags.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	pod := &headroomv1.PodSpec{}
	notes, err := f.fill(pod)
	return pod, notes, err
}

func TestPodFromFlags(t *testing.T) {
	pod, notes, err := podFrom(t, "--cpus 1.5 --memory 32Gi --hugepages 2048Ki=1Gi --hugepages hugepages-1Gi=2Gi --device a.io/gpu=2,a.io/nic")
	if err != nil || len(notes) > 0 {
		t.Fatal(notes, err)
	}
	want := map[string]string{"cpu": "1.5", "memory": "32Gi", "hugepages-2Mi": "1Gi", "hugepages-1Gi": "2Gi", "a.io/gpu": "2", "a.io/nic": "1"}
	if diff := cmp.Diff(want, pod.Containers[0].Requests) + cmp.Diff(want, pod.Containers[0].Limits); diff != "" {
		t.Error(diff)
	}
}

func TestPodThatIsNotGuaranteedSaysSo(t *testing.T) {
	for args, want := range map[string]string{"--cpus 8": "Burstable", "--memory 1Gi": "Burstable", "--device a.io/gpu": "BestEffort"} {
		if _, notes, err := podFrom(t, args); err != nil || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%s: got %q, %v", args, notes, err)
		}
	}
}

func TestBadPodFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--cpus -1":                           `--cpus: "-1" is not an amount of CPU`,
		"--cpus 0":                            "--cpus:",
		"--cpus 1e-999999999":                 "--cpus:",
		"--memory 32GB":                       `--memory: "32GB" is not an amount of memory`,
		"--memory 512m":                       "--memory:",
		"--memory 32":                         "--memory: 32 is 32 bytes",
		"--hugepages 4Gi":                     "--hugepages: \"4Gi\" is not SIZE=AMOUNT",
		"--hugepages 1Gi=4":                   "not a whole number of 1Gi pages",
		"--hugepages 2M=4M":                   "2M is not a page size",
		"--hugepages 0=4M":                    "0 is not a page size",
		"--device gpu=1":                      `--device: "gpu" is not a resource with a domain`,
		"--device a.io/gpu=0.5":               "not a whole number of devices",
		"--device a.io/gpu --device a.io/gpu": "a.io/gpu is given twice",
	} {
		if _, _, err := podFrom(t, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
