package manifest

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/headroom/headroom/internal/textfile"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// bodySource stands for the file's name in errors about the body of an HTTP request.
const bodySource = "request body"

// RequestJSON reads the body of POST /v1/advice: a PlacementRequest, either
// bare or under the spec of an object of that kind.
func RequestJSON(data []byte) (*headroomv1.PlacementRequest, error) {
	document, err := onlyDocument(data, `a PlacementRequest such as {"pods": [{"containers": [{"limits": {"cpu": "2"}}]}]}`)
	if err != nil {
		return nil, err
	}
	request, err := bareOrWrapped(document, bodySource)
	if err != nil {
		return nil, err
	}
	return request, nil
}

// MessageJSON reads a request body as strictly as a file. The error for an empty body shows example.
func MessageJSON(data []byte, example string, into proto.Message) error {
	document, err := onlyDocument(data, example)
	if err != nil {
		return err
	}
	tree, bad := parseTree(document)
	if bad != nil {
		return bad.at(bodySource)
	}
	return decodeMessage(tree, into, "").at(bodySource)
}

// onlyDocument returns, as JSON, the one JSON or YAML document that a request body must hold.
func onlyDocument(data []byte, example string) ([]byte, error) {
	if err := checkRequestSize(data, bodySource); err != nil {
		return nil, err
	}
	var only []byte
	err := readBody(data, func(document []byte) error {
		if only != nil {
			return &Error{Place: bodySource, Problem: "holds more than one document"}
		}
		only = document
		return nil
	})
	if err != nil {
		return nil, err
	}
	if only == nil {
		return nil, &Error{Place: bodySource, Problem: "empty; send " + example}
	}
	return only, nil
}

// readBody calls each with every document of a request body, as JSON.
func readBody(data []byte, each func(document []byte) error) error {
	text, err := textfile.Decode(data)
	if err != nil {
		return &Error{Place: bodySource, Problem: err.Error()}
	}
	isJSON, err := detectJSON(text, bodySource)
	if err != nil {
		return err
	}
	if !isJSON {
		return readYAML(text, bodySource, each)
	}
	r := newJSONReader(bytes.NewReader(text), bodySource)
	return r.eachDocument(func() error {
		document, err := r.readValue()
		if err != nil {
			return err
		}
		return each(document)
	})
}

func bareOrWrapped(text []byte, source string) (*headroomv1.PlacementRequest, error) {
	tree, bad := parseTree(text)
	if bad != nil {
		return nil, bad.at(source)
	}
	members, _ := tree.(map[string]any)
	request := &headroomv1.PlacementRequest{}
	switch kind := members["kind"]; kind {
	case nil:
		if bad := decodeMessage(tree, request, ""); bad != nil {
			return nil, bad.at(source)
		}
		return request, checkRequest(request, "").at(source)
	case RequestKind:
		version, _ := members["apiVersion"].(string)
		r := requestReader{request: request}
		return request, r.addPlacementRequest(Object{APIVersion: version, Place: source, JSON: text})
	default:
		bad := wrongType("kind", RequestKind, kind)
		bad.Problem += "; Kubernetes manifests go to this route with /manifest added"
		return nil, bad.at(source)
	}
}
