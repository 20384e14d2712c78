package kubeletconfig

import (
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/internal/textfile"
	"github.com/headroom/headroom/internal/yamlfile"
)

// parseYAML reads the first document of a configuration file. The kubelet ignores any others.
func parseYAML(file []byte) (fields, error) {
	text, err := textfile.Decode(file)
	if err != nil {
		return nil, err
	}
	for root, err := range yamlfile.Documents(text) {
		if err != nil {
			return nil, err
		}
		readAsKubelet(root)
		var config fields
		err = root.Decode(&config)
		return config, err
	}
	return nil, nil
}

// readAsKubelet rewrites the two things that the kubelet reads differently from the YAML library:
// an unquoted yes, no, on or off is a boolean, and the last of a repeated key counts.
func readAsKubelet(node *yaml.Node) {
	switch node.Kind {
	case yaml.ScalarNode:
		var truth bool
		isPlainWord := node.Style == 0 && node.ShortTag() == "!!str"
		if isPlainWord && node.Decode(&truth) == nil {
			node.Tag = "!!bool"
			node.Value = strconv.FormatBool(truth)
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			readAsKubelet(item)
		}
	case yaml.MappingNode:
		var kept []*yaml.Node
		valueIndex := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			readAsKubelet(pair[1])
			if i, repeated := valueIndex[pair[0].Value]; repeated {
				kept[i] = pair[1]
				continue
			}
			kept = append(kept, pair...)
			valueIndex[pair[0].Value] = len(kept) - 1
		}
		node.Content = kept
	}
}
