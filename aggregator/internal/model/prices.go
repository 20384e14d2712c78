package model

import corev1 "k8s.io/api/core/v1"

// Prices is the content of a PriceList.
type Prices struct {
	Currency string
	// NodeTypes is keyed by the value of the label for instance types.
	NodeTypes map[string]NodeTypePrice
	// Classes is in the order in which a device is matched.
	Classes []ClassPrice
}

// NodeTypePrice is the price of a whole node. Shares is empty, or divides the price by resource and sums to 1.
type NodeTypePrice struct {
	PerHour float64
	Shares  map[string]float64
}

// ClassPrice is the price of one device of a class or a resource, of one CPU, or of one GiB of memory.
type ClassPrice struct {
	Name    string
	PerHour float64
}

// NodeType returns the node's instance type, or "".
func (f *Facts) NodeType() string { return f.Labels[corev1.LabelInstanceTypeStable] }
