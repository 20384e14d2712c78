package placement_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// define adds the classes and pools of a YAML file to a fleet.
func define(f *cache.Cache, yaml string) {
	f.Define(must(manifest.Definitions([]byte(yaml), "test"))...)
}

const twoDongles = `{apiVersion: headroom.dev/v1, kind: ResourcePool, metadata: {name: dongles},
  spec: {resources: [{name: dongle, members: [d1, d2]}]}}`

// withDongle returns pods that each ask for one member of the pool twoDongles.
func withDongle(count int) string {
	return fmt.Sprintf(`pods {name: "p" count: %d containers {name: "app" limits {key: "dongle" value: "1"}}}`, count)
}

// describeMember returns "NAMESPACE/NAME on NODE", followed by the member's devices.
func describeMember(member model.Member) string {
	text := member.Pod.Name + " on " + member.Node
	for _, device := range member.Devices {
		text += " with " + device.ID
	}
	return text
}

func TestReserve(t *testing.T) {
	f := fleetOf(t, node("n", ""))
	define(f, twoDongles)
	doubtful := pod(2, 0, `name: "p" namespace: "ml" unmodelled_features: "sysctls"`)
	// The NUMA nodes have 14 and 16 CPUs. If both small pods came first, they would leave 6 and 16, and one large pod would fail.
	largeThenSmall := pod(10, 0, `name: "large" count: 2`) + pod(4, 0, `name: "small" count: 2`)
	for name, c := range map[string]struct {
		request      string
		allowMayFail bool
		wantVerdict  reason.Verdict
		wantMembers  []string
	}{
		"each replica is a member": {
			request:     pod(12, 0, `name: "p" count: 2`),
			wantVerdict: reason.Fits,
			wantMembers: []string{"default/p-0 on n", "default/p-1 on n"},
		},
		"nothing is held unless every pod has a place": {
			request:      pod(12, 0, "count: 3"),
			allowMayFail: true,
			wantVerdict:  reason.NoFit,
		},
		"a doubtful place is not held by default": {request: doubtful, wantVerdict: reason.MayFail},
		"a doubtful place is held if the caller allows it": {
			request:      doubtful,
			allowMayFail: true,
			wantVerdict:  reason.MayFail,
			wantMembers:  []string{"ml/p on n"},
		},
		"pods that fit only in the request's order are not held": {request: largeThenSmall, wantVerdict: reason.MayFail},
		"unlike pods that fit in any order are held": {
			request:     pod(4, 0, `name: "large"`) + pod(2, 0, `name: "small"`),
			wantVerdict: reason.Fits,
			wantMembers: []string{"default/large on n", "default/small on n"},
		},
		"each member gets its own device of a pool": {
			request:     withDongle(2),
			wantVerdict: reason.Fits,
			wantMembers: []string{"default/p-0 on n with d1", "default/p-1 on n with d2"},
		},
		"a pool runs out": {request: withDongle(3), wantVerdict: reason.NoFit},
	} {
		t.Run(name, func(t *testing.T) {
			r := request(t, placement.Fleet{Snapshot: f.Snapshot()}, c.request)
			advice, members, err := placement.Reserve(t.Context(), r, c.allowMayFail)
			if err != nil {
				t.Fatal(err)
			}
			if advice.Verdict != c.wantVerdict {
				t.Errorf("got the verdict %v, want %v", advice.Verdict, c.wantVerdict)
			}
			var got []string
			for _, member := range members {
				got = append(got, describeMember(member))
			}
			if diff := cmp.Diff(c.wantMembers, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestMemberKeepsThePodsNodeRules(t *testing.T) {
	f := fleetOf(t, node("n", ""))
	r := request(t, placement.Fleet{Snapshot: f.Snapshot()}, pod(2, 0, `node_selector {key: "rack" value: "n"} tolerations {key: "k"}`))
	_, members, err := placement.Reserve(t.Context(), r, false)
	if err != nil || len(members) != 1 {
		t.Fatalf("got %d members and the error %v, want one member", len(members), err)
	}
	rules := members[0].Rules
	if rules.NodeSelector["rack"] != "n" || !members[0].Pod.Held {
		t.Errorf("got the rules %+v, want a held pod with the selector", rules)
	}
	// The API server adds the last two to every pod.
	want := []corev1.Toleration{
		{Key: "k"},
		{Key: corev1.TaintNodeNotReady, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
		{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	}
	if diff := cmp.Diff(want, rules.Tolerations); diff != "" {
		t.Error(diff)
	}
}
