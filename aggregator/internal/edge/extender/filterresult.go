package extender

import (
	"encoding/json"
	"slices"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/edge/wording"
	"github.com/headroom/headroom/aggregator/internal/model/reason"
)

// reasonPrefix tells the readers of a pod's events who refused a node.
const reasonPrefix = "Headroom: "

// typicalNameBytes is used to size buffers for lists of node names.
const typicalNameBytes = 16

// encodeFilterResult encodes an ExtenderFilterResult, given a refusal or nil for each node of the call.
// It writes the JSON itself, because encoding/json would spend longer on sorting the maps than the filter itself takes.
func encodeFilterResult(args *extenderArgs, refusals []*placement.Finding) []byte {
	passed := make([]byte, 0, typicalNameBytes*len(args.names))
	var resolvable, unresolvable []byte
	// Many nodes share one refusal, so each reason is encoded only once.
	encodedReasons := map[*placement.Finding][]byte{}
	for i, name := range args.names {
		refusal := refusals[i]
		if refusal == nil {
			passed = args.appendNode(appendComma(passed), i)
			continue
		}
		encoded := encodedReasons[refusal]
		if encoded == nil {
			encoded = appendJSONString([]byte{':'}, reasonPrefix+wording.Finding(refusal))
			encodedReasons[refusal] = encoded
		}
		failed := &unresolvable
		if preemptionMayHelp(refusal) {
			failed = &resolvable
		}
		if *failed == nil {
			*failed = make([]byte, 0, countRefused(refusals)*(typicalNameBytes+len(encoded)))
		}
		*failed = appendJSONString(appendComma(*failed), name)
		*failed = append(*failed, encoded...)
	}
	opening := `{"NodeNames":[`
	closing := "]"
	if args.objects != nil {
		opening = `{"Nodes":{"items":[`
		closing = "]}"
	}
	return slices.Concat(
		[]byte(opening), passed, []byte(closing),
		[]byte(`,"FailedNodes":{`), resolvable,
		[]byte(`},"FailedAndUnresolvableNodes":{`), unresolvable,
		[]byte("}}"),
	)
}

// preemptionMayHelp reports whether ending some of a node's pods could end a refusal.
func preemptionMayHelp(refusal *placement.Finding) bool {
	kubeletKnown := refusal.Verdict == reason.NoFit || refusal.Verdict == reason.MayFail
	return kubeletKnown && !refusal.Refusal.Permanent
}

// appendNode appends the node at an index in the form in which the scheduler sent it.
func (args *extenderArgs) appendNode(list []byte, i int) []byte {
	if args.objects != nil {
		return append(list, args.objects[i]...)
	}
	return appendJSONString(list, args.names[i])
}

// appendComma appends a comma, unless the list is empty.
func appendComma(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ',')
}

func appendJSONString(to []byte, text string) []byte {
	if needsEscape(text) {
		quoted, _ := json.Marshal(text) // A string always encodes.
		return append(to, quoted...)
	}
	to = append(to, '"')
	to = append(to, text...)
	return append(to, '"')
}
