package admission_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headroom/headroom/aggregator/internal/decision/placement/admission"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

func network(namespace, name, annotations string) string {
	const format = "{kind: NetworkAttachmentDefinition, metadata: {namespace: %s, name: %s, annotations: {%s}}}"
	return fmt.Sprintf(format, namespace, name, annotations)
}

var networks = []string{
	network("default", "sriov", "k8s.v1.cni.cncf.io/resourceName: intel.com/vf"),
	network("infra", "storage", "k8s.v1.cni.cncf.io/resourceName: intel.com/vf"),
	network("default", "macvlan", ""),
	network("default", "edge", "k8s.v1.cni.cncf.io/nodeSelector: 'site = edge'"),
}

func TestNetworksAddTheirResourceToTheFirstContainer(t *testing.T) {
	for name, c := range map[string]struct {
		fields string
		// want has the virtual functions of each container, with the init containers first.
		want []int64
	}{
		"one network":                  {`networks: "sriov" containers {name: "second"}`, []int64{1, 0}},
		"one for each attachment":      {`networks: ["sriov", "sriov", "infra/storage"]`, []int64{3}},
		"not to an init container":     {`networks: "sriov" init_containers {name: "setup"}`, []int64{0, 1}},
		"a network without a resource": {`networks: "macvlan"`, []int64{0}},
		"a pod that exists":            {`networks: "sriov" created: true`, []int64{0}},
		"the pod asks already": {
			`networks: ["sriov", "sriov"] containers {name: "second" limits {key: "intel.com/vf" value: "1"}}`, []int64{0, 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := admit(t, plainPod.With(c.fields), networks...)
			var got []int64
			for i := range result.Pod.Containers {
				got = append(got, result.Pod.Requested(i, "intel.com/vf"))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if result.Pod.Refusal != nil || result.Doubts != nil {
				t.Errorf("got the refusal %#v and the doubts %#v", result.Pod.Refusal, result.Doubts)
			}
		})
	}
}

func TestNetworkAddsItsNodeSelector(t *testing.T) {
	pod := admit(t, plainPod.With(`networks: "edge" node_selector {key: "zone" value: "a"}`), networks...).Pod
	if diff := cmp.Diff(map[string]string{"zone": "a", "site": "edge"}, pod.Spec.NodeSelector); diff != "" {
		t.Error(diff)
	}
}

func TestNetworkThatTheClusterLacksRefusesThePod(t *testing.T) {
	got := admit(t, plainPod.With(`networks: "storage"`), networks...).Pod.Refusal
	if got != (reason.ObjectDoesNotExist{Kind: "NetworkAttachmentDefinition", Namespace: "default", Name: "storage"}) {
		t.Errorf("got %#v", got)
	}
}

func TestNetworkThatTheFilesLackIsADoubt(t *testing.T) {
	got, err := admission.Admit(plainPod.With(`networks: "infra/storage"`).Spec(), kubeobject.NewStore())
	if err != nil {
		t.Fatal(err)
	}
	want := []reason.Doubt{reason.ObjectNotGiven{Kind: "NetworkAttachmentDefinition", Namespace: "infra", Name: "storage"}}
	if got.Pod.Refusal != nil || !slices.Equal(got.Doubts, want) {
		t.Errorf("got the refusal %#v and the doubts %#v", got.Pod.Refusal, got.Doubts)
	}
}
