package kube

import (
	"cmp"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/edge/objectkind"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
	"github.com/headroom/headroom/aggregator/internal/state/history"
)

// recorded is an object as history stores it. It leaves out the metadata and status that never affect an answer.
type recorded[Spec any] struct {
	Kind     string                          `json:"kind"`
	Metadata metav1.ObjectMeta               `json:"metadata"`
	Spec     Spec                            `json:"spec"`
	Status   *resourcev1.ResourceClaimStatus `json:"status,omitempty"`
}

func encodeRecorded[Spec any](kind string, meta metav1.ObjectMeta, spec Spec, status *resourcev1.ResourceClaimStatus) []byte {
	// An object that was just decoded always encodes.
	body, _ := json.Marshal(recorded[Spec]{
		Kind:     kind,
		Metadata: metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name},
		Spec:     spec,
		Status:   status,
	})
	return body
}

// record replaces what history has under a key. The function that it returns calls remove and ends the record.
func (a *applier) record(key, node string, body []byte, owner *history.Owner, remove func()) func() {
	a.into.Record(key, node, body, owner)
	return func() {
		remove()
		a.into.Record(key, "", nil, nil)
	}
}

// recordedClaim returns no body for a claim that has no devices yet.
func recordedClaim(object *resourcev1.ResourceClaim, c *model.Claim) (node string, body []byte, owner *history.Owner) {
	allocation := object.Status.Allocation
	if allocation == nil {
		return "", nil, nil
	}
	owner = &history.Owner{Namespace: object.Namespace, Name: object.Name}
	users := object.Status.ReservedFor
	if len(users) == 1 {
		owner.Name = users[0].Name
	}
	for _, result := range c.Results {
		owner.Devices = append(owner.Devices, result.Device)
	}
	status := &resourcev1.ResourceClaimStatus{Allocation: allocation, ReservedFor: object.Status.ReservedFor}
	return onlyNode(allocation.NodeSelector), encodeRecorded("ResourceClaim", object.ObjectMeta, object.Spec, status), owner
}

// onlyNode returns the name of the single node that a selector names, or "" for any other selector.
func onlyNode(selector *corev1.NodeSelector) string {
	if selector == nil || len(selector.NodeSelectorTerms) != 1 {
		return ""
	}
	for _, field := range selector.NodeSelectorTerms[0].MatchFields {
		matchesName := field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn
		if matchesName && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

// ReadObject is the ObjectReader of edge/history: it applies an object that history stored. The body may also be a definition's Manifest.
func ReadObject(body []byte, into cache.Writer) (remove func(), _ error) {
	var head recorded[struct{}]
	if err := json.Unmarshal(body, &head); err != nil {
		return nil, err
	}
	if objectkind.Find("", head.Kind) != nil {
		return readKubeObject(body, into)
	}
	name := head.Metadata.Name
	key := model.ClaimKey(head.Metadata.Namespace, head.Metadata.Name, head.Kind == "ResourceClaimTemplate")
	switch head.Kind {
	case "ResourceSlice":
		var object resourcev1.ResourceSlice
		decodeErr := json.Unmarshal(body, &object)
		s, err := slice(&object)
		into.SetSlice(name, s)
		return func() { into.SetSlice(name, nil) }, cmp.Or(decodeErr, err)
	case taintRuleKind:
		var object deviceTaintRule
		err := json.Unmarshal(body, &object)
		into.SetTaintRule(name, taintRule(&object))
		return func() { into.SetTaintRule(name, nil) }, err
	case "ResourceClaim":
		var object resourcev1.ResourceClaim
		decodeErr := json.Unmarshal(body, &object)
		c, err := claim(&object)
		into.SetClaim(key, c)
		return func() { into.SetClaim(key, nil) }, cmp.Or(decodeErr, err)
	case "ResourceClaimTemplate":
		var object resourcev1.ResourceClaimTemplate
		err := json.Unmarshal(body, &object)
		into.SetClaim(key, &model.Claim{Spec: podspec.ParseClaim(manifest.ResourceClaim(object.ObjectMeta, object.Spec.Spec.Devices, true))})
		return func() { into.SetClaim(key, nil) }, err
	}
	list, err := manifest.Definitions(body, "history")
	if err != nil || len(list) != 1 {
		return nil, cmp.Or(err, errors.New("history: it is not one object"))
	}
	list[0].Source = model.SourceKubernetes
	into.Define(list[0])
	return func() { into.Define(&model.Definition{Ref: list[0].Ref}) }, nil
}
