//go:build kubelet

package scheduler

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// This file has the parts of random manifests. They are YAML in flow style.

const (
	hostKey = "kubernetes.io/hostname"
	zoneKey = "topology.kubernetes.io/zone"
	rackKey = "example.com/rack"
)

var (
	zones = []string{"za", "zb", "zc"}
	apps  = []string{"web", "cache", "db"}
)

type random struct{ *rand.Rand }

func (r random) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

// between includes both ends.
func (r random) between(low, high int) int { return low + r.IntN(high-low+1) }

func (r random) percent(chance int) bool { return r.IntN(100) < chance }

// pod is a Pod, or the template of a Deployment.
type pod struct {
	namespace, name string
	app, version    string
	// cpus is the container's request. With 0, the container states no resources.
	cpus int
	// fields has further fields of the spec.
	fields []string
}

func (p *pod) add(format string, args ...any) {
	p.fields = append(p.fields, fmt.Sprintf(format, args...))
}

// require adds required terms of one kind: podAffinity or podAntiAffinity.
func (p *pod) require(kind string, terms ...string) {
	p.add("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [%s]}}", kind, strings.Join(terms, ", "))
}

func (p *pod) labels() string { return fmt.Sprintf("{app: %s, version: %s}", p.app, p.version) }

func (p *pod) spec() string {
	resources := ""
	if p.cpus > 0 {
		resources = fmt.Sprintf("requests: {cpu: '%d', memory: 1Gi}", p.cpus)
	}
	return fmt.Sprintf("{containers: [{name: app, image: 'example.com/app:%s', resources: {%s}}], %s}", p.version, resources, strings.Join(p.fields, ", "))
}

func (p *pod) manifest() string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, labels: %s}, spec: %s}", p.namespace, p.name, p.labels(), p.spec())
}

// deployment has the namespace and the name of its template.
type deployment struct {
	pod
	replicas int
	// strategy has the fields of spec.strategy.
	strategy string
}

func (d *deployment) manifest() string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s},
		spec: {replicas: %d, strategy: {%s}, selector: {matchLabels: {app: %s}}, template: {metadata: {labels: %s}, spec: %s}}}`,
		d.namespace, d.name, d.replicas, d.strategy, d.app, d.labels(), d.spec())
}

func (c *testCluster) newDeployment(replicas, cpus int) deployment {
	name := c.uniqueName("app")
	return deployment{pod: pod{namespace: "red", name: name, app: name, version: "v1", cpus: cpus}, replicas: replicas}
}

// plainTerm selects an app's pods in the pod's own namespace.
func plainTerm(app, topologyKey string) string {
	return fmt.Sprintf("{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}", app, topologyKey)
}

// affinityTerm selects an app's pods in one of the ways that a term can.
func (r random) affinityTerm(app string) string {
	selector := fmt.Sprintf("matchLabels: {app: %s}", app)
	if r.percent(25) {
		selector = fmt.Sprintf("matchExpressions: [{key: app, operator: In, values: [%s, %s]}]", app, r.pick(apps...))
	}
	scope := r.pick("", "", "",
		"namespaces: [red, blue]",
		"namespaceSelector: {}",
		"namespaceSelector: {matchLabels: {team: ops}}",
		"matchLabelKeys: [version]",
		"mismatchLabelKeys: [version]",
	)
	return fmt.Sprintf("{labelSelector: {%s}, topologyKey: %s, %s}", selector, r.pick(hostKey, hostKey, rackKey, zoneKey), scope)
}

func (r random) spreadConstraint(app, topologyKey string) string {
	option := r.pick("", "",
		fmt.Sprint("minDomains: ", r.between(2, 5)),
		"nodeTaintsPolicy: Honor",
		"nodeAffinityPolicy: Ignore",
		"matchLabelKeys: [version]",
	)
	const format = "{maxSkew: %s, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, %s}"
	return fmt.Sprintf(format, r.pick("1", "1", "2"), topologyKey, app, option)
}
