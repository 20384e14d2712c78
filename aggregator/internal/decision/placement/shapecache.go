package placement

import (
	"sync"
	"unique"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/aggregator/internal/model/kubelet"
	"github.com/headroom/headroom/aggregator/internal/model/workload"
	"github.com/headroom/headroom/aggregator/internal/state/index"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// The bounds of a ShapeCache. One decision takes about a kilobyte.
const (
	maxCachedShapes    = 64
	maxCachedDecisions = 1 << 16
	maxShapeKeyBytes   = 1 << 14
)

// ShapeCache keeps the decisions on recent pod shapes, by node signature. A signature covers everything that
// a decision rests on, so no entry goes out of date. It is safe for concurrent use. A nil cache keeps nothing.
type ShapeCache struct {
	mu     sync.Mutex
	shapes *simplelru.LRU[shapeKey, *shapeDecisions]
	// decisionCount is the sum of the sizes of the cached shapes.
	decisionCount int
	// nodes finds the nodes that a scheduler offers the extender.
	nodes index.NameLookup
}

// NewShapeCache returns an empty cache.
func NewShapeCache() *ShapeCache {
	c := &ShapeCache{}
	onRemoval := func(_ shapeKey, removed *shapeDecisions) { c.decisionCount -= removed.size() }
	c.shapes, _ = simplelru.NewLRU(maxCachedShapes, onRemoval) // It fails only for a size below 1.
	return c
}

// borrow takes a shape's decisions out of the cache, so that the caller can add to them without a lock.
func (c *ShapeCache) borrow(pod *workload.PodSet, alignment kubelet.Alignment) *shapeDecisions {
	key := shapeKeyOf(pod, alignment)
	if c == nil {
		return newShapeDecisions(key)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, found := c.shapes.Peek(key)
	if !found {
		return newShapeDecisions(key)
	}
	c.shapes.Remove(key)
	return known
}

// giveBack puts borrowed decisions into the cache. decisions may be nil.
func (c *ShapeCache) giveBack(decisions *shapeDecisions) {
	if c == nil || decisions == nil || decisions.key.spec == "" || decisions.size() > maxCachedDecisions {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shapes.Remove(decisions.key) // Another caller may have given back the same shape.
	c.shapes.Add(decisions.key, decisions)
	c.decisionCount += decisions.size()
	for c.decisionCount > maxCachedDecisions {
		c.shapes.RemoveOldest()
	}
}

// shapeKey identifies all that a kubelet reads of a pod. Its spec is empty for a pod whose decisions cannot be cached.
type shapeKey struct {
	spec      string
	alignment kubelet.Alignment
}

func shapeKeyOf(pod *workload.PodSet, alignment kubelet.Alignment) shapeKey {
	// What a class or a claim means can change between two requests.
	if len(pod.Requests)+len(pod.Spec.GetClaims()) > 0 {
		return shapeKey{}
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&headroomv1.PodSpec{
		InitContainers:     pod.Spec.GetInitContainers(),
		Containers:         pod.Spec.GetContainers(),
		Requests:           pod.Spec.GetRequests(),
		Limits:             pod.Spec.GetLimits(),
		Overhead:           pod.Spec.GetOverhead(),
		UnmodelledFeatures: pod.Spec.GetUnmodelledFeatures(),
	})
	if err != nil || len(encoded) > maxShapeKeyBytes {
		return shapeKey{}
	}
	return shapeKey{spec: string(encoded), alignment: alignment}
}

// shapeDecisions is what nodes have decided on one pod shape.
type shapeDecisions struct {
	key shapeKey
	// firstCopy has the decisions on one pod. Signatures can share a decision, and distinctDecisions counts each once.
	firstCopy         map[nodeSignature]*sharedDecision
	distinctDecisions int
	// sequences has the decisions on one copy after another. sequenceSteps counts the sequences and their decisions.
	sequences     map[nodeSignature]*copySequence
	sequenceSteps int
	// findings has the extender's answers. They do not count in the size, because the fleet's size bounds them.
	findings map[unique.Handle[string]]*Finding
}

func newShapeDecisions(key shapeKey) *shapeDecisions {
	return &shapeDecisions{
		key:       key,
		firstCopy: map[nodeSignature]*sharedDecision{},
		sequences: map[nodeSignature]*copySequence{},
		findings:  map[unique.Handle[string]]*Finding{},
	}
}

func (d *shapeDecisions) size() int { return d.distinctDecisions + d.sequenceSteps }

// dropUnusedDecisions drops the decisions for signatures that no node has any more, once those are many.
func (d *shapeDecisions) dropUnusedDecisions(nodes *index.Index) {
	if len(d.firstCopy) <= nodes.Len()+nodes.Len()/2 {
		return
	}
	used := make(map[nodeSignature]*sharedDecision, len(d.firstCopy))
	distinct := map[*sharedDecision]bool{}
	for row := range nodes.Rows() {
		signature := kubeletSignatureOf(row)
		if decision := d.firstCopy[signature]; decision != nil {
			used[signature] = decision
			distinct[decision] = true
		}
	}
	d.firstCopy = used
	d.distinctDecisions = len(distinct)
}

// dropUnusedFindings drops the findings for signatures that no node has any more, once those are many.
func (d *shapeDecisions) dropUnusedFindings(nodes *index.Index) {
	if len(d.findings) <= 2*nodes.Len() {
		return
	}
	used := make(map[unique.Handle[string]]*Finding, len(d.findings)/2)
	for row := range nodes.Rows() {
		if finding := d.findings[row.KubeletSignature]; finding != nil {
			used[row.KubeletSignature] = finding
		}
	}
	d.findings = used
}
