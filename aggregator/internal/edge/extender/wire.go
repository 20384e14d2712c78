package extender

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headroom/headroom/aggregator/internal/decision/placement"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// offer is a call to filter or prioritize.
type offer struct {
	pod   *cluster.Pod
	names []string
	// objects and labels are nil in a call with nodeCacheCapable. The objects go back as they came.
	objects []json.RawMessage
	labels  []map[string]string
}

func decodeOffer(body []byte) (o offer, err error) {
	var call struct {
		Pod       json.RawMessage
		Nodes     *struct{ Items []json.RawMessage }
		NodeNames *[]string
	}
	body, o.names = cutNames(body)
	switch err := json.Unmarshal(body, &call); {
	case err != nil:
		return o, err
	case o.names != nil:
	case call.NodeNames != nil:
		o.names = *call.NodeNames
	case call.Nodes == nil:
		return o, errors.New("it has neither Nodes nor NodeNames")
	default:
		o.objects = append([]json.RawMessage{}, call.Nodes.Items...)
	}
	if max(len(o.names), len(o.objects)) > cache.MaxNodes {
		return o, fmt.Errorf("past the limit of %d nodes", cache.MaxNodes)
	}
	for i, text := range o.objects {
		var node struct {
			Metadata struct {
				Name   string
				Labels map[string]string
			}
		}
		if err := json.Unmarshal(text, &node); err != nil {
			return o, fmt.Errorf("its Nodes.items[%d]: %w", i, err)
		}
		o.names = append(o.names, node.Metadata.Name)
		o.labels = append(o.labels, node.Metadata.Labels)
	}
	o.pod, err = decodePod(call.Pod)
	return o, err
}

// cutNames takes NodeNames out of a call that ends with it as a scheduler
// writes it. encoding/json would spend longer on them than the judgment takes.
func cutNames(body []byte) (rest []byte, names []string) {
	const key = `,"NodeNames":["`
	at := bytes.LastIndex(body, []byte(key))
	if at < 0 {
		return body, nil
	}
	list, closed := strings.CutSuffix(string(body[at+len(key):]), `"]}`)
	if !closed || strings.Count(list, `"`) > 2*cache.MaxNodes {
		return body, nil
	}
	names = strings.Split(list, `","`)
	if slices.ContainsFunc(names, needsEscape) {
		return body, nil
	}
	return append(body[:at:at], '}'), names
}

func needsEscape(text string) bool {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			return true
		}
	}
	return false
}

func (o *offer) labelsOf(i int) map[string]string {
	if o.labels == nil {
		return nil
	}
	return o.labels[i]
}

// reasonPrefix tells the readers of a pod's events who refused.
const reasonPrefix = "Headroom: "

// filtered encodes an ExtenderFilterResult, given a refusal or nil for each node.
// encoding/json would spend longer on sorting its maps than the judgment took.
func (o *offer) filtered(refusals []*placement.Finding) []byte {
	const nameBytes = 16
	var resolvable, unresolvable []byte
	passed := make([]byte, 0, nameBytes*len(o.names))
	reasons := map[*placement.Finding][]byte{}
	for i, name := range o.names {
		found := refusals[i]
		switch {
		case found == nil && o.objects != nil:
			passed = append(separated(passed), o.objects[i]...)
			continue
		case found == nil:
			passed = appendText(separated(passed), name)
			continue
		case reasons[found] == nil:
			reasons[found] = appendText([]byte{':'}, reasonPrefix+found.Reason)
		}
		list := &resolvable
		if found.Permanent || found.Verdict != noFit && found.Verdict != mayFail {
			list = &unresolvable
		}
		if *list == nil {
			*list = make([]byte, 0, countRefused(refusals)*(nameBytes+len(reasons[found])))
		}
		*list = append(appendText(separated(*list), name), reasons[found]...)
	}
	opening := `{"NodeNames":[`
	closing := "]"
	if o.objects != nil {
		opening = `{"Nodes":{"items":[`
		closing = "]}"
	}
	return slices.Concat([]byte(opening), passed, []byte(closing+`,"FailedNodes":{`), resolvable, []byte(`},"FailedAndUnresolvableNodes":{`), unresolvable, []byte("}}"))
}

func separated(list []byte) []byte {
	if len(list) == 0 {
		return list
	}
	return append(list, ',')
}

func appendText(to []byte, text string) []byte {
	if needsEscape(text) {
		quoted, _ := json.Marshal(text) // Text always encodes.
		return append(to, quoted...)
	}
	return append(append(append(to, '"'), text...), '"')
}
