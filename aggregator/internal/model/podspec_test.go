package model_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/headroom/headroom/aggregator/internal/edge/scenario"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
)

func TestAntiAffinitySelectsByLabelAndNamespace(t *testing.T) {
	web := map[string]string{"app": "web"}
	for name, test := range map[string]struct {
		namespaceSelector *string
		pod               model.PodSpec
		want              model.Match
	}{
		"a matching pod":                           {pod: model.PodSpec{Labels: web}, want: model.Yes},
		"a pod without the label":                  {},
		"a pod in another namespace":               {pod: model.PodSpec{Namespace: "other", Labels: web}},
		"a label that a controller has yet to add": {pod: model.PodSpec{UnknownLabels: []string{"app"}}, want: model.Maybe},
		"an empty selector selects every namespace": {
			namespaceSelector: new(""),
			pod:               model.PodSpec{Namespace: "other", Labels: web},
			want:              model.Yes,
		},
		"a selector of another namespace's name": {
			namespaceSelector: new("kubernetes.io/metadata.name=shop"),
			pod:               model.PodSpec{Labels: web},
		},
	} {
		term := model.PodAffinityTerm{LabelSelector: new("app=web"), NamespaceSelector: test.namespaceSelector}
		terms, err := model.AffinityTerms(&model.PodSpec{AntiAffinity: []model.PodAffinityTerm{term}})
		if err != nil {
			t.Fatal(err)
		}
		pod := &model.Pod{Name: test.pod.NamespaceOrDefault() + "/p"}
		if err := pod.SetRules(&test.pod); err != nil {
			t.Fatal(err)
		}
		expect(t, name, terms[0].Selects(pod, kubeobject.NewStore()), test.want)
	}
}

func TestSelectorsMatchANodesLabels(t *testing.T) {
	selectors := model.NewSelectors([]model.LabelRules{
		model.LabelRulesOf(&model.PodSpec{NodeSelector: map[string]string{"zone": "a"}}),
		model.LabelRulesOf(&model.PodSpec{NodeSelector: map[string]string{"zone": "b"}}),
		model.LabelRulesOf(&model.PodSpec{NodeAffinity: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpExists}},
		}}}),
	})
	node := nodeFrom(model.Sources{NodeObject: &model.Object{Labels: map[string]string{"zone": "a"}}})
	expect(t, "the first and the third match", selectors.Matching(node.Facts), 0b101)
}

func TestWaitingPodHasAShapeForItsClass(t *testing.T) {
	pod := scenario.Pod("p").With(`containers {limits {key: "fast-gpu" value: "500m"}}`).Bound()
	shapes := model.WaitingShapes(pod)
	if len(shapes) != 1 {
		t.Fatalf("got the shapes %+v, want one", shapes)
	}
	expect(t, "class", shapes[0].Resource, "fast-gpu")
	expect(t, "thousandths", shapes[0].Amount, 500)
	expect(t, "millicpus", shapes[0].CPU, 1000)
}

func TestOrderOfTolerationsShowsTheAdmissionPlugin(t *testing.T) {
	const gpu = `tolerations {key: "nvidia.com/gpu" operator: "Exists" effect: "NoSchedule"}`
	const defaults = `tolerations {key: "node.kubernetes.io/not-ready" operator: "Exists" effect: "NoExecute"}
		tolerations {key: "node.kubernetes.io/unreachable" operator: "Exists" effect: "NoExecute"}`
	for name, test := range map[string]struct {
		tolerations string
		on, off     bool
	}{
		"added after the defaults": {tolerations: defaults + gpu, on: true},
		"written by hand":          {tolerations: gpu + defaults},
		"missing":                  {tolerations: defaults, off: true},
	} {
		pod := scenario.Pod("p").GPUs(1).With("created: true " + test.tolerations).Bound()
		node := nodeFrom(model.Sources{NodeObject: &model.Object{}, BoundPods: []*model.Pod{pod}})
		expect(t, name+": on", node.ShowsTolerationPlugin(model.PluginOn), test.on)
		expect(t, name+": off", node.ShowsTolerationPlugin(model.PluginOff), test.off)
	}
}

func TestBudgetCoversThePodsThatItSelectsAndUnknownPodsOfItsNamespace(t *testing.T) {
	selected := map[string]string{"app": "db"}
	budget := &kubeobject.DisruptionBudget{Meta: kubeobject.Meta{Namespace: "ns", Name: "db"}, Selector: labels.SelectorFromSet(selected)}
	objects := kubeobject.NewStore().With(budget)
	for pod, want := range map[*model.Pod]int{
		{Name: "ns/selected", LabelsKnown: true, Labels: selected}: 1,
		{Name: "ns/other", LabelsKnown: true}:                      0,
		{Name: "ns/unknown"}:                                       1,
		{Name: "elsewhere/unknown"}:                                0,
	} {
		expect(t, pod.Name, len(pod.Budgets(objects)), want)
	}
}
