// Package manifest reads Kubernetes objects, and Headroom's own, from YAML and JSON.
package manifest

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

const (
	maxFileBytes   = 4 << 30
	maxObjectBytes = 32 << 20
	maxValues      = 1_000_000
	batchBytes     = 256 << 10
	maxDepth       = 100
	tooDeep        = "nested deeper than the limit of 100 levels"
)

// Object is one document of a file, or one item of a list.
type Object struct {
	// An item of a typed list, such as a PodList, has the list's version and kind.
	APIVersion, Kind string
	Namespace, Name  string
	// ResourceVersion is empty unless the object comes from an API server.
	ResourceVersion string
	// Place says where it is, such as "pods.yaml: document 2 (Pod web)".
	Place string
	JSON  []byte
}

// Decode calls each with every object in r, in order, holding only a few in
// memory at a time. source names r in errors. An error from each ends it, and
// is returned as it is. Slurm's topology.conf comes as one Topology.
func Decode(r io.Reader, source string, each func(Object) error) error {
	d := decoder{source: source, each: each, document: 1}
	defer d.waiting.close()
	err := d.read(plainText(r, source, maxFileBytes))
	if bad := (*Error)(nil); err == nil || errors.As(err, &bad) || d.stopped {
		return err
	}
	return fmt.Errorf("read %s: %w", source, err)
}

func (d *decoder) read(in *bufio.Reader) error {
	if !isSlurm(in) {
		return readJSON(in, d.source, d.batch)
	}
	o, err := slurmObject(in, d.source)
	if err != nil {
		return err
	}
	d.stopped = true
	return d.each(o)
}

// readJSON calls each with every batch of plain text as JSON, which each must not keep.
func readJSON(in *bufio.Reader, source string, each func(text []byte, more bool) error) error {
	convert := newConverter(source)
	split := splitter{
		in:     in,
		source: source,
		line:   1,
		emit: func(b batch) error {
			text, err := convert.toJSON(b)
			if err != nil {
				return err
			}
			return each(text, b.more)
		},
	}
	return split.run()
}

// header is what every object and list starts with.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		ResourceVersion string `json:"resourceVersion"`
		// Continue is set in each page of a list but the last.
		Continue string `json:"continue"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func readHeader(text []byte, place string) (header, error) {
	var h header
	if text[0] != '{' {
		return h, &Error{Place: place, Problem: fmt.Sprintf("%s is not an object with apiVersion and kind", clip(string(text)))}
	}
	if kjson.Unmarshal(text, &h) == nil {
		return h, nil
	}
	_, bad := decodeChecked(text, &h)
	return h, bad.at(place)
}

func (h header) isList() bool {
	return len(h.Items) > 0 && (h.Kind == "" || strings.HasSuffix(h.Kind, "List"))
}

func (h header) items(place string) ([]json.RawMessage, error) {
	if h.Metadata.Continue != "" {
		return nil, badField("metadata.continue", "is set, so this is only one page of a list; 'kubectl get' prints the whole list").at(place)
	}
	var items []json.RawMessage
	if json.Unmarshal(h.Items, &items) != nil {
		return nil, badField("items", "must be a list").at(place)
	}
	return items, nil
}

type decoder struct {
	source string
	each   func(Object) error
	// stopped says that the error is each's own.
	stopped bool

	document, itemsDone int
	// waiting holds items that lack a kind, and those after them, until the list's own kind is read.
	waiting spool
}

func (d *decoder) batch(text []byte, more bool) error {
	if string(text) == "null" {
		return nil
	}
	place := fmt.Sprintf("%s: document %d", d.source, d.document)
	list := header{Kind: "List", Items: text}
	var err error
	if text[0] != '[' {
		list, err = readHeader(text, place)
		if err != nil {
			return err
		}
	}
	switch {
	case list.isList():
		err = d.listBatch(list, place, more)
	case more || d.itemsDone > 0 || !d.waiting.isEmpty():
		err = badField("items", "only a list may hold this many, and the kind %q is not one", clip(list.Kind)).at(place)
	default:
		err = d.object(append([]byte(nil), text...), list, header{}, place)
	}
	if !more {
		d.document = d.document + 1
		d.itemsDone = 0
	}
	return err
}

func (d *decoder) listBatch(list header, place string, more bool) error {
	if list.Kind == "" && !more {
		return badField("kind", "missing from this list; is the file cut short?").at(place)
	}
	items, err := list.items(place)
	if err != nil {
		return err
	}
	typeKnown := !more || (list.Kind != "" && list.APIVersion != "")
	next := func(item []byte) error {
		itemPlace := fmt.Sprintf("%s, item %d", place, d.itemsDone+1)
		h, err := readHeader(item, itemPlace)
		if err != nil {
			return err
		}
		if h.Kind == "" && !typeKnown {
			return d.waiting.add(item)
		}
		d.itemsDone++
		return d.object(item, h, list, itemPlace)
	}
	if typeKnown {
		if err := d.waiting.drain(next); err != nil {
			return err
		}
	}
	for _, item := range items {
		if d.waiting.isEmpty() {
			err = next(item)
		} else {
			err = d.waiting.add(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// object hands on one object, or each item of a list that lies within a list.
func (d *decoder) object(text []byte, h, list header, place string) error {
	if h.Kind == "" {
		h.Kind = strings.TrimSuffix(list.Kind, "List")
		h.APIVersion = cmp.Or(h.APIVersion, list.APIVersion)
	}
	if h.Kind == "" {
		return badField("kind", "missing; every object needs apiVersion and kind").at(place)
	}
	if h.isList() {
		return d.innerList(h, place)
	}
	name := h.Metadata.Name
	if name != "" && h.Metadata.Namespace != "" {
		name = h.Metadata.Namespace + "/" + name
	}
	err := d.each(Object{
		APIVersion:      h.APIVersion,
		Kind:            h.Kind,
		Namespace:       h.Metadata.Namespace,
		Name:            h.Metadata.Name,
		ResourceVersion: h.Metadata.ResourceVersion,
		Place:           fmt.Sprintf("%s (%s)", place, clip(strings.TrimSpace(h.Kind+" "+name))),
		JSON:            text,
	})
	d.stopped = err != nil
	return err
}

func (d *decoder) innerList(list header, place string) error {
	items, err := list.items(place)
	if err != nil {
		return err
	}
	for i, item := range items {
		itemPlace := fmt.Sprintf("%s.%d", place, i+1)
		h, err := readHeader(item, itemPlace)
		if err != nil {
			return err
		}
		if h.isList() { // Each level would read the whole of its text again.
			return &Error{Place: itemPlace, Problem: "lists are nested deeper than the limit of two"}
		}
		if err := d.object(item, h, list, itemPlace); err != nil {
			return err
		}
	}
	return nil
}
