package extender

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/headroom/headroom/aggregator/internal/edge/kube"
	"github.com/headroom/headroom/aggregator/internal/edge/manifest"
	"github.com/headroom/headroom/aggregator/internal/service/cluster"
	"github.com/headroom/headroom/aggregator/internal/state/cache"
)

// extenderArgs is a call to filter or prioritize: a pod, and the nodes that the scheduler has found room on.
type extenderArgs struct {
	pod   *cluster.Pod
	names []string
	// objects has the JSON of each Node, which filter sends back unchanged, and labels has each Node's labels.
	// Both are nil if the scheduler has nodeCacheCapable set, since it then sends only names.
	objects []json.RawMessage
	labels  []map[string]string
}

func decodeArgs(body []byte) (*extenderArgs, error) {
	var call struct {
		Pod       json.RawMessage
		Nodes     *struct{ Items []json.RawMessage }
		NodeNames *[]string
	}
	body, names := cutNodeNames(body)
	err := json.Unmarshal(body, &call)
	if err != nil {
		return nil, err
	}
	args := &extenderArgs{}
	switch {
	case names != nil:
		args.names = names
	case call.NodeNames != nil:
		args.names = *call.NodeNames
	case call.Nodes != nil:
		// An empty list must not be nil, since the reply has to be of the same form as the call.
		args.objects = append([]json.RawMessage{}, call.Nodes.Items...)
	default:
		return nil, errors.New("it has neither Nodes nor NodeNames")
	}
	if max(len(args.names), len(args.objects)) > cache.MaxNodes {
		return nil, fmt.Errorf("past the limit of %d nodes", cache.MaxNodes)
	}
	if err := args.readNamesAndLabels(); err != nil {
		return nil, err
	}
	args.pod, err = decodePod(call.Pod)
	if err != nil {
		return nil, err
	}
	return args, nil
}

// readNamesAndLabels fills names and labels from the Node objects, if the call has any.
func (args *extenderArgs) readNamesAndLabels() error {
	for i, text := range args.objects {
		var node struct {
			Metadata struct {
				Name   string
				Labels map[string]string
			}
		}
		if err := json.Unmarshal(text, &node); err != nil {
			return fmt.Errorf("its Nodes.items[%d]: %w", i, err)
		}
		args.names = append(args.names, node.Metadata.Name)
		args.labels = append(args.labels, node.Metadata.Labels)
	}
	return nil
}

// decodePod returns the Pod of a call as a pod that waits for a node.
func decodePod(text json.RawMessage) (*cluster.Pod, error) {
	var object corev1.Pod
	if len(text) == 0 || string(text) == "null" {
		return nil, errors.New("it has no Pod")
	}
	if err := (manifest.Object{Place: "Pod", JSON: text}).Into(&object); err != nil {
		return nil, err
	}
	object.Spec.NodeName = ""
	object.Status.Phase = corev1.PodPending
	return kube.Pod(&object), nil
}

// cutNodeNames removes the field NodeNames from a call and returns its names, because encoding/json would spend longer
// on the names than the filter itself takes. It handles only a call that ends with that field, as the scheduler writes it.
// For any other call it returns the body unchanged, and no names.
func cutNodeNames(body []byte) (rest []byte, names []string) {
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
		printable := c >= ' ' && c <= '~'
		special := c == '"' || c == '\\'
		if !printable || special {
			return true
		}
	}
	return false
}

// labelsOf returns the labels that the call gives for the node at an index, or nil.
func (args *extenderArgs) labelsOf(i int) map[string]string {
	if args.labels == nil {
		return nil
	}
	return args.labels[i]
}
