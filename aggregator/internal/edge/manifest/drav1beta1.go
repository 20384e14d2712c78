package manifest

import (
	"maps"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
)

// WithV1DRAFields converts a slice, a claim or a claim template of DRA's v1beta1 to v1. It returns any other object as it is.
// The versions differ in two ways: v1beta1 nests a device's fields under "basic", and v1 nests a request's under "exactly".
func (o Object) WithV1DRAFields() (Object, error) {
	if o.APIVersion != resourcev1beta1.SchemeGroupVersion.String() {
		return o, nil
	}
	var typed any
	var listPath []string
	convertItem := nestExactRequest
	switch o.Kind {
	case "ResourceSlice":
		typed = &resourcev1beta1.ResourceSlice{}
		listPath = []string{"spec", "devices"}
		convertItem = flattenBasicDevice
	case "ResourceClaim":
		typed = &resourcev1beta1.ResourceClaim{}
		listPath = []string{"spec", "devices", "requests"}
	case "ResourceClaimTemplate":
		typed = &resourcev1beta1.ResourceClaimTemplate{}
		listPath = []string{"spec", "spec", "devices", "requests"}
	default:
		return o, nil
	}
	// The object is checked before it is converted, so that an error names a field that the file has.
	if err := o.Into(typed); err != nil {
		return o, err
	}
	tree, bad := parseTree(o.JSON)
	if bad != nil {
		return o, bad.at(o.Place)
	}
	for _, item := range mappingsAt(tree, listPath) {
		convertItem(item)
	}
	o.APIVersion = resourcev1.SchemeGroupVersion.String()
	o.JSON = encodeTree(tree)
	return o, nil
}

// mappingsAt returns the mappings in the list at a path of decoded JSON.
func mappingsAt(tree any, path []string) []map[string]any {
	for _, key := range path {
		parent, _ := tree.(map[string]any)
		tree = parent[key]
	}
	items, _ := tree.([]any)
	var mappings []map[string]any
	for _, item := range items {
		if mapping, isMapping := item.(map[string]any); isMapping {
			mappings = append(mappings, mapping)
		}
	}
	return mappings
}

func flattenBasicDevice(device map[string]any) {
	basic, _ := device["basic"].(map[string]any)
	delete(device, "basic")
	maps.Copy(device, basic)
}

func nestExactRequest(request map[string]any) {
	// The API server prints an empty class beside firstAvailable.
	if request["deviceClassName"] == "" {
		delete(request, "deviceClassName")
	}
	exactly := map[string]any{}
	for key, value := range request {
		if key != "name" && key != "firstAvailable" {
			exactly[key] = value
			delete(request, key)
		}
	}
	if len(exactly) > 0 {
		request["exactly"] = exactly
	}
}
