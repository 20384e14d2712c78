package index

import "sync"

// Numbers lists nodes by Row.Number. It takes less memory than a NodeSet
// for a label such as the host name, each of whose values has one node.
type Numbers []uint32

func (list Numbers) addTo(set *NodeSet) {
	for _, number := range list {
		set.Set(uint(number))
	}
}

// SetOf returns a list of nodes as a set.
func (x *Index) SetOf(list Numbers) *NodeSet {
	set := x.EmptySet()
	list.addTo(set)
	return set
}

// NoDomain is the domain of a node that lacks the label.
const NoDomain = -1

// Domains groups the nodes by their value for one label key. Each value is a domain, and domains are numbered from 0.
type Domains struct {
	Key string
	// OfNode has the domain of each node, by the node's number.
	OfNode []int32
	// Values and Nodes are by domain.
	Values []string
	Nodes  []Numbers
	// Unlabelled is the nodes that lack the label.
	Unlabelled Numbers
}

// AreNodes reports whether no domain has more than one node.
func (d *Domains) AreNodes() bool { return len(d.Values)+len(d.Unlabelled) == len(d.OfNode) }

// labelSets has the nodes by label. A key's nodes are listed when a question first uses that key.
type labelSets struct {
	mu    sync.Mutex
	byKey map[string]*Domains
}

// maxLabelKeys bounds the memory that questions about many different keys can take.
const maxLabelKeys = 64

// Domains groups the nodes by a label. For the empty key, all nodes are one domain. The caller must not change the result.
func (x *Index) Domains(key string) *Domains {
	x.labels.mu.Lock()
	defer x.labels.mu.Unlock()
	if known := x.labels.byKey[key]; known != nil {
		return known
	}
	if x.labels.byKey == nil || len(x.labels.byKey) == maxLabelKeys {
		x.labels.byKey = map[string]*Domains{}
	}
	x.labels.byKey[key] = x.listDomains(key)
	return x.labels.byKey[key]
}

func (x *Index) listDomains(key string) *Domains {
	d := &Domains{Key: key, OfNode: make([]int32, x.Len())}
	byValue := map[string]int32{}
	for row := range x.Rows() {
		value, labelled := row.Node.Labels[key]
		if !labelled && key != "" {
			d.OfNode[row.Number] = NoDomain
			d.Unlabelled = append(d.Unlabelled, uint32(row.Number))
			continue
		}
		domain, known := byValue[value]
		if !known {
			domain = int32(len(d.Values))
			byValue[value] = domain
			d.Values = append(d.Values, value)
			d.Nodes = append(d.Nodes, nil)
		}
		d.OfNode[row.Number] = domain
		d.Nodes[domain] = append(d.Nodes[domain], uint32(row.Number))
	}
	return d
}

// WithLabel returns the nodes whose value for a label key passes a test. The test runs once for each distinct value,
// and once with found set to false if some node lacks the label.
func (x *Index) WithLabel(key string, test func(value string, found bool) bool) *NodeSet {
	domains := x.Domains(key)
	set := x.EmptySet()
	for domain, value := range domains.Values {
		if test(value, true) {
			domains.Nodes[domain].addTo(set)
		}
	}
	if len(domains.Unlabelled) > 0 && test("", false) {
		domains.Unlabelled.addTo(set)
	}
	return set
}
