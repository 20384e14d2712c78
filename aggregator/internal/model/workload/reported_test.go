package workload_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/sample"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/internal/cpuset"
)

func TestSpecOfAReportedPodRequestsWhatThePodDid(t *testing.T) {
	pinned := kubelet.ContainerGrants{CPUs: cpuset.Of(2, 3)}
	withGPU := kubelet.ContainerGrants{Devices: []kubelet.AssignedDevice{{Resource: sample.GPU}}}
	pinnedSidecar := kubelet.ContainerGrants{Role: kubelet.Sidecar, CPUs: cpuset.Of(4)}
	for name, test := range map[string]struct {
		containers []kubelet.ContainerGrants
		millicpus  int64
		want       []int64
	}{
		"one container has all of the CPUs":        {[]kubelet.ContainerGrants{pinned}, 2000, []int64{2000}},
		"a container without a grant has the rest": {[]kubelet.ContainerGrants{pinned, withGPU}, 2500, []int64{2000, 500}},
		"the rest never becomes exclusive CPUs":    {[]kubelet.ContainerGrants{pinned, withGPU}, 3000, []int64{2000, 999}},
		"a sidecar keeps its own CPUs":             {[]kubelet.ContainerGrants{pinnedSidecar, pinned}, 3000, []int64{1000, 2000}},
	} {
		spec := workload.SpecOf(&model.Pod{
			Name:       "ml/train",
			Guaranteed: true,
			Grants:     &kubelet.PodGrants{Containers: test.containers},
			ReportedRequests: []kubelet.Request{
				{Resource: amount.CPU, Amount: test.millicpus},
				{Resource: amount.Memory, Amount: 2 * gibibyte},
				{Resource: sample.GPU, Amount: 1},
			},
		})
		pod, err := workload.New(spec)
		if err != nil {
			t.Fatal(err)
		}
		var got []int64
		for i := range pod.Containers {
			got = append(got, pod.Requested(i, amount.CPU))
		}
		expect(t, name+": millicpus by container", got, test.want)
		expect(t, name+": millicpus", requestOf(pod.Shape, amount.CPU), test.millicpus)
		expect(t, name+": memory", requestOf(pod.Shape, amount.Memory), 2*gibibyte)
		expect(t, name+": GPUs", requestOf(pod.Shape, sample.GPU), 1)
		expect(t, name+": quality of service", pod.QOS(), corev1.PodQOSGuaranteed)
	}
}
