package store

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// storedPlan is the column holds.plan. Every release must read what an earlier one wrote.
type storedPlan struct {
	Doubtful bool `json:"doubtful,omitempty"`
	// Specs has the members' resources, each an encoded PodSpec.
	Specs [][]byte `json:"specs"`
	// Rules has the members' scheduling rules, each an encoded PodSpec.
	Rules   [][]byte        `json:"rules,omitempty"`
	Members []storedMember  `json:"members"`
	Earlier map[string]bool `json:"earlier,omitempty"`
}

type storedMember struct {
	Node      string `json:"node"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Rank      int    `json:"rank,omitempty"`
	ByName    bool   `json:"byName,omitempty"`
	// Spec and Rules are indexes into the plan's Specs and Rules.
	Spec    int            `json:"spec,omitempty"`
	Rules   int            `json:"rules,omitempty"`
	UID     string         `json:"uid,omitempty"`
	HoldRef *storedHoldRef `json:"ticket,omitempty"`
	Devices []storedDevice `json:"devices,omitempty"`
}

type storedHoldRef struct {
	Hold  string `json:"hold"`
	Index int    `json:"index"`
	Alias string `json:"alias,omitempty"`
}

type storedDevice struct {
	Resource string     `json:"resource"`
	Pool     string     `json:"pool,omitempty"`
	ID       string     `json:"id,omitempty"`
	Scope    string     `json:"scope,omitempty"`
	Units    int64      `json:"units"`
	Capacity []int64    `json:"capacity,omitempty"`
	Numbers  [][2]int64 `json:"numbers,omitempty"`
	Variant  string     `json:"variant,omitempty"`
	// Siblings uses omitzero, so that an empty list and nil stay different.
	Siblings []string `json:"beside,omitzero"`

	InOtherPools []string `json:"inOtherPools,omitempty"`
}

func encodeDevices(devices []model.HeldDevice) (stored []storedDevice) {
	for _, d := range devices {
		device := storedDevice{
			Resource:     d.Resource,
			Pool:         d.Pool,
			ID:           d.ID,
			Scope:        d.Scope,
			Units:        d.Units,
			Capacity:     d.Capacity,
			Variant:      d.Variant,
			Siblings:     d.Siblings,
			InOtherPools: d.InOtherPools,
		}
		for _, span := range d.Numbers {
			device.Numbers = append(device.Numbers, [2]int64{span.First, span.Last})
		}
		stored = append(stored, device)
	}
	return stored
}

func decodeDevices(stored []storedDevice) (devices []model.HeldDevice) {
	for _, d := range stored {
		device := model.HeldDevice{
			Resource:     d.Resource,
			Pool:         d.Pool,
			ID:           d.ID,
			Scope:        d.Scope,
			Use:          class.Use{Units: d.Units, Capacity: d.Capacity},
			Variant:      d.Variant,
			Siblings:     d.Siblings,
			InOtherPools: d.InOtherPools,
		}
		for _, span := range d.Numbers {
			device.Numbers = append(device.Numbers, class.Span{First: span[0], Last: span[1]})
		}
		devices = append(devices, device)
	}
	return devices
}

func encodePlan(p *model.Plan) ([]byte, error) {
	stored := storedPlan{Doubtful: p.Doubtful, Earlier: p.EarlierPods}
	specs := map[model.EncodedSpec]int{}
	rules := map[*model.PodSpec]int{}
	for _, m := range p.Members {
		if _, known := rules[m.Rules]; !known && m.Rules != nil {
			encoded, err := proto.Marshal(podspec.Message(m.Rules))
			if err != nil {
				return nil, err
			}
			rules[m.Rules] = len(stored.Rules)
			stored.Rules = append(stored.Rules, encoded)
		}
		if _, known := specs[m.Pod.Spec]; !known {
			spec, err := proto.Marshal(podspec.Message(m.Pod.Spec.Decode().OnlyResources()))
			if err != nil {
				return nil, err
			}
			specs[m.Pod.Spec] = len(stored.Specs)
			stored.Specs = append(stored.Specs, spec)
		}
		member := storedMember{
			Node:      m.Node,
			Namespace: m.Namespace,
			Name:      m.Name,
			Rank:      m.Rank,
			ByName:    m.ByName,
			Spec:      specs[m.Pod.Spec],
			UID:       m.Pod.UID,
			HoldRef:   (*storedHoldRef)(m.Pod.HoldRef),
			Rules:     rules[m.Rules],
			Devices:   encodeDevices(m.Devices),
		}
		stored.Members = append(stored.Members, member)
	}
	return json.Marshal(stored)
}

func decodeSpec(encoded []byte) (*model.PodSpec, error) {
	spec := &headroomv1.PodSpec{}
	if err := proto.Unmarshal(encoded, spec); err != nil {
		return nil, err
	}
	return podspec.Parse(spec), nil
}

func decodePlan(id string, encoded []byte) (*model.Plan, error) {
	var stored storedPlan
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return nil, err
	}
	pods := make([]*model.Pod, len(stored.Specs))
	for i, encoded := range stored.Specs {
		spec, err := decodeSpec(encoded)
		if err != nil {
			return nil, err
		}
		pods[i] = workload.NewPod("", spec)
	}
	rules := make([]*model.PodSpec, len(stored.Rules))
	for i, encoded := range stored.Rules {
		spec, err := decodeSpec(encoded)
		if err != nil {
			return nil, err
		}
		rules[i] = spec
	}
	// A pod whose rules were not stored is taken to tolerate every taint.
	tolerant := &model.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	members := make([]model.Member, len(stored.Members))
	for i, m := range stored.Members {
		if m.Spec < 0 || m.Spec >= len(pods) {
			return nil, fmt.Errorf("member %d has no spec", i)
		}
		pod := *pods[m.Spec]
		pod.Name = cmp.Or(m.Namespace, "default") + "/" + m.Name
		pod.UID = m.UID
		pod.HoldRef = (*model.HoldRef)(m.HoldRef)
		pod.Held = true
		members[i] = model.Member{
			Node:      m.Node,
			Namespace: m.Namespace,
			Name:      m.Name,
			Rank:      m.Rank,
			ByName:    m.ByName,
			Pod:       &pod,
			Devices:   decodeDevices(m.Devices),
			Rules:     tolerant,
		}
		if m.Rules >= 0 && m.Rules < len(rules) {
			members[i].Rules = rules[m.Rules]
			_ = pod.SetRules(rules[m.Rules]) // A term that a later release wrote and this one cannot read is left out.
		}
	}
	plan := model.NewPlan(id, stored.Doubtful, members)
	plan.EarlierPods = stored.Earlier
	return plan, nil
}

// scanChangedHold reads a hold. It fails on a plan that it cannot decode, since leaving the hold out would give its places away.
func scanChangedHold(row pgx.CollectableRow) (*model.Hold, error) {
	h := &model.Hold{Plan: &model.Plan{}}
	var plan []byte
	if err := row.Scan(&h.Serial, &h.ID, &plan, &h.Done, &h.Lost); err != nil || plan == nil {
		return h, err
	}
	decoded, err := decodePlan(h.ID, plan)
	if err != nil {
		return nil, fmt.Errorf("hold %s: %w", h.ID, err)
	}
	decoded.Serial = h.Serial
	h.Plan = decoded
	h.Active = true
	return h, nil
}
