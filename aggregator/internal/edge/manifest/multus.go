package manifest

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	networksAnnotation = "k8s.v1.cni.cncf.io/networks"
	maxPodNetworks     = 256
)

// podNetworks returns the Multus networks whose resources have yet to be added to a pod.
func podNetworks(pod *corev1.Pod) []string {
	if wasCreated(pod) {
		return nil
	}
	networks, _ := parseNetworks(pod.Annotations[networksAnnotation], "") // validateAnnotations reports a malformed annotation.
	return networks
}

// parseNetworks reads Multus's annotation, which is a list in JSON or a list of [NAMESPACE/]NAME[@INTERFACE] with commas.
// It returns each network as NAME or NAMESPACE/NAME, once for each attachment.
func parseNetworks(annotation, path string) ([]string, *Error) {
	annotation = strings.TrimSpace(annotation)
	var networks []string
	switch {
	case annotation == "":
	case strings.ContainsAny(annotation, `[{"`):
		var attachments []struct{ Namespace, Name string }
		if json.Unmarshal([]byte(annotation), &attachments) != nil {
			return nil, badField(path, `%q is not a list in JSON such as [{"name": "sriov"}]`, clip(annotation))
		}
		for _, attachment := range attachments {
			networks = append(networks, strings.TrimPrefix(attachment.Namespace+"/"+attachment.Name, "/"))
		}
	default:
		for attachment := range strings.SplitSeq(annotation, ",") {
			network, _, _ := strings.Cut(attachment, "@")
			networks = append(networks, strings.TrimSpace(network))
		}
	}
	if bad := checkNetworks(networks, path); bad != nil {
		return nil, bad
	}
	return networks, nil
}

func checkNetworks(networks []string, path string) *Error {
	if len(networks) > maxPodNetworks {
		return badField(path, "%d networks are past the limit of %d in a pod", len(networks), maxPodNetworks)
	}
	for _, network := range networks {
		for _, part := range strings.SplitN(network, "/", 2) {
			if len(validation.IsDNS1123Subdomain(part)) > 0 {
				return badField(path, "%q is not the NAME or NAMESPACE/NAME of a network", clip(network))
			}
		}
	}
	return nil
}
