package kubelet

import "testing"

func TestOnlyAGateThatIsNotAtItsDefaultLimitsTheModel(t *testing.T) {
	for name, c := range map[string]struct {
		gates       map[string]bool
		limitations int
	}{
		"defaults, as /configz writes them out": {gates: map[string]bool{
			"CPUManagerPolicyAlphaOptions": false, "CPUManagerPolicyBetaOptions": true, "MemoryManager": true, "AllAlpha": false,
			"PodLevelResources": true, "PodLevelResourceManagers": false, "PodLevelResourcesFixDefaulting": true, "NodeSwap": true,
		}},
		"a gate that has no bearing":        {gates: map[string]bool{"ImageVolume": true}},
		"a gate that the model covers":      {gates: map[string]bool{"PodLevelResourceManagers": true}},
		"a resource manager's unknown gate": {gates: map[string]bool{"CPUManagerSomethingNew": true}, limitations: 1},
	} {
		var m Machine
		m.configureGates(RelevantGates(c.gates))
		if len(m.lastingLimitations) != c.limitations {
			t.Errorf("%s: %v", name, m.lastingLimitations)
		}
	}
}
