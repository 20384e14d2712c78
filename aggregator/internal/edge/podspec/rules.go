package podspec

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/kubeobject"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func parsePodAffinityTerm(m *headroomv1.PodAffinityTerm) model.PodAffinityTerm {
	return model.PodAffinityTerm{
		LabelSelector:     m.LabelSelector,
		MatchLabelKeys:    m.GetMatchLabelKeys(),
		MismatchLabelKeys: m.GetMismatchLabelKeys(),
		Namespaces:        m.GetNamespaces(),
		NamespaceSelector: m.NamespaceSelector,
		TopologyKey:       m.GetTopologyKey(),
		Weight:            m.GetWeight(),
	}
}

func podAffinityTermMessage(term model.PodAffinityTerm) *headroomv1.PodAffinityTerm {
	return &headroomv1.PodAffinityTerm{
		LabelSelector:     term.LabelSelector,
		MatchLabelKeys:    term.MatchLabelKeys,
		MismatchLabelKeys: term.MismatchLabelKeys,
		Namespaces:        term.Namespaces,
		NamespaceSelector: term.NamespaceSelector,
		TopologyKey:       term.TopologyKey,
		Weight:            term.Weight,
	}
}

func parsePreferredNodeTerm(m *headroomv1.PreferredNodeTerm) corev1.PreferredSchedulingTerm {
	return corev1.PreferredSchedulingTerm{Weight: m.GetWeight(), Preference: parseNodeSelectorTerm(m.GetPreference())}
}

func preferredNodeTermMessage(term corev1.PreferredSchedulingTerm) *headroomv1.PreferredNodeTerm {
	return &headroomv1.PreferredNodeTerm{Weight: term.Weight, Preference: nodeSelectorTermMessage(term.Preference)}
}

func parseSpreadConstraint(m *headroomv1.SpreadConstraint) model.SpreadConstraint {
	return model.SpreadConstraint{
		TopologyKey:        m.GetTopologyKey(),
		LabelSelector:      m.LabelSelector,
		MatchLabelKeys:     m.GetMatchLabelKeys(),
		MaxSkew:            m.GetMaxSkew(),
		MinDomains:         m.GetMinDomains(),
		ScheduleAnyway:     m.GetScheduleAnyway(),
		IgnoreNodeAffinity: m.GetIgnoreNodeAffinity(),
		HonorTaints:        m.GetHonorTaints(),
	}
}

func spreadConstraintMessage(c model.SpreadConstraint) *headroomv1.SpreadConstraint {
	return &headroomv1.SpreadConstraint{
		TopologyKey:        c.TopologyKey,
		LabelSelector:      c.LabelSelector,
		MatchLabelKeys:     c.MatchLabelKeys,
		MaxSkew:            c.MaxSkew,
		MinDomains:         c.MinDomains,
		ScheduleAnyway:     c.ScheduleAnyway,
		IgnoreNodeAffinity: c.IgnoreNodeAffinity,
		HonorTaints:        c.HonorTaints,
	}
}

func parseVolume(m *headroomv1.PodVolume) model.PodVolume {
	volume := model.PodVolume{Name: m.GetName(), ClaimName: m.GetClaimName(), KeptByOrdinal: m.GetKeptByOrdinal(), Driver: m.GetDriver()}
	if template := m.GetTemplate(); template != nil {
		volume.Template = &kubeobject.VolumeRequest{
			StorageClass: template.StorageClass,
			AccessModes:  convertEach(template.GetAccessModes(), func(mode string) corev1.PersistentVolumeAccessMode { return corev1.PersistentVolumeAccessMode(mode) }),
			Bytes:        template.GetBytes(),
			Block:        template.GetBlock(),
			Selector:     template.GetSelector(),
		}
	}
	return volume
}

func volumeMessage(volume model.PodVolume) *headroomv1.PodVolume {
	m := &headroomv1.PodVolume{Name: volume.Name, ClaimName: volume.ClaimName, KeptByOrdinal: volume.KeptByOrdinal, Driver: volume.Driver}
	if volume.Template != nil {
		m.Template = VolumeRequestMessage(*volume.Template)
	}
	return m
}

// VolumeRequestMessage converts what a claim asks for.
func VolumeRequestMessage(request kubeobject.VolumeRequest) *headroomv1.VolumeRequest {
	return &headroomv1.VolumeRequest{
		StorageClass: request.StorageClass,
		AccessModes:  convertEach(request.AccessModes, func(mode corev1.PersistentVolumeAccessMode) string { return string(mode) }),
		Bytes:        request.Bytes,
		Block:        request.Block,
		Selector:     request.Selector,
	}
}

func parseUpdate(m *headroomv1.WorkloadUpdate) *model.Update {
	if m == nil {
		return nil
	}
	return &model.Update{
		Workload:             m.GetWorkload(),
		Selector:             m.GetSelector(),
		Strategy:             model.UpdateStrategy(m.GetStrategy()),
		MaxSurge:             int(m.GetMaxSurge()),
		MaxUnavailable:       int(m.GetMaxUnavailable()),
		FirstOrdinal:         int(m.GetFirstOrdinal()),
		Partition:            int(m.GetPartition()),
		TemplateDigest:       model.TemplateDigest(m.GetTemplateDigest()),
		ScalesToZero:         m.GetScalesToZero(),
		KeepsReplicas:        m.GetKeepsReplicas(),
		SurgeIsPercent:       m.GetSurgeIsPercent(),
		UnavailableIsPercent: m.GetUnavailableIsPercent(),
		Parallel:             m.GetParallel(),
	}
}

func updateMessage(update *model.Update) *headroomv1.WorkloadUpdate {
	if update == nil {
		return nil
	}
	return &headroomv1.WorkloadUpdate{
		Workload:             update.Workload,
		Selector:             update.Selector,
		Strategy:             string(update.Strategy),
		MaxSurge:             int32(update.MaxSurge),
		MaxUnavailable:       int32(update.MaxUnavailable),
		FirstOrdinal:         int32(update.FirstOrdinal),
		Partition:            int32(update.Partition),
		TemplateDigest:       []byte(update.TemplateDigest),
		ScalesToZero:         update.ScalesToZero,
		KeepsReplicas:        update.KeepsReplicas,
		SurgeIsPercent:       update.SurgeIsPercent,
		UnavailableIsPercent: update.UnavailableIsPercent,
		Parallel:             update.Parallel,
	}
}
