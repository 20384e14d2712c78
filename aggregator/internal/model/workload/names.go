package workload

import (
	"fmt"

	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/aggregator/internal/model/spelling"
)

// Names is where the classes and claims that a pod names are looked up.
type Names struct {
	Fleet Fleet
	// Claims has the claims and templates that came with the request, keyed by model.ClaimKey.
	Claims map[string]*model.ClaimSpec
}

// Fleet is the classes and claims of a fleet at one moment.
type Fleet interface {
	// Class returns the class that a name stands for, or nil. It tries the kinds of class in the order given.
	Class(name string, kinds ...string) *class.Class
	Classes() []*class.Class
	// Claim returns a ResourceClaim or a template by its model.ClaimKey, or nil.
	Claim(key string) *model.Claim
	DeviceSummary() model.DeviceSummary
}

// find returns the class with a name, trying the kinds in the order given. Its error suggests a similar name.
func (n *Names) find(name string, kinds ...string) (*class.Class, error) {
	if found := n.Fleet.Class(name, kinds...); found != nil {
		return found, nil
	}
	known := []string{amount.CPU, amount.Memory}
	for _, c := range n.Fleet.Classes() {
		known = append(known, c.Name)
	}
	hint := "'headroom classes' lists them"
	nearest := spelling.Nearest(name, known)
	if spelling.Close(name, nearest) && nearest != name {
		hint = fmt.Sprintf("did you mean %q?", nearest)
	}
	return nil, fmt.Errorf("no class or resource is named %.253q; %s", name, hint)
}
