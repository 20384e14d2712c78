// Package manifest reads Kubernetes objects, and Headroom's own, from YAML and JSON.
package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/headroom/headroom/internal/textfile"
)

// readBytes is how much of a file is read at a time.
const readBytes = 64 << 10

// Object is one document of a file, or one item of a list.
type Object struct {
	// APIVersion and Kind come from the list, for an item of a typed list such as a PodList.
	APIVersion, Kind string
	Namespace, Name  string
	// ResourceVersion is empty unless the object comes from an API server.
	ResourceVersion string
	// Place says where the object is, such as "pods.yaml: document 2 (Pod web)".
	Place string
	// JSON is valid only until the function that Decode has given the object to returns.
	JSON []byte
}

// Decode calls each with every object in r, in order. JSON is streamed, and YAML is parsed a document at a time.
// source names r in errors. An error from each ends the reading, and is returned as it is.
// Slurm's topology.conf comes as one Topology, and its topology.yaml as one for each entry. DRA's v1beta1 comes as v1.
func Decode(r io.Reader, source string, each func(Object) error) error {
	d := decoder{source: source, each: each}
	capped := &cappedReader{r: r, source: source, left: maxFileBytes}
	err := d.read(textfile.NewReader(bufio.NewReaderSize(capped, readBytes)))
	_, isBadInput := errors.AsType[*Error](err)
	if err == nil || isBadInput || d.callerFailed {
		return err
	}
	return fmt.Errorf("read %s: %w", source, err)
}

// decoder finds the objects in the documents of one file.
type decoder struct {
	source string
	each   func(Object) error
	// callerFailed says that the error that ended the reading came from each.
	callerFailed bool
	// documentsDone counts the finished documents, and itemsDone the finished items of the current document.
	documentsDone, itemsDone int
}

// read tells the file's format by its start, and reads the file in that format.
func (d *decoder) read(decoded io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(decoded, MaxRequestBytes+1))
	if err != nil {
		return err
	}
	isJSON, err := detectJSON(start, d.source)
	if err != nil {
		return err
	}
	whole := io.MultiReader(bytes.NewReader(start), decoded)
	if isJSON {
		return d.streamJSON(whole)
	}
	text, err := readWholeText(whole, d.source)
	if err != nil {
		return err
	}
	if !slurmStart.Match(text) {
		return readYAML(text, d.source, d.document)
	}
	topology, err := slurmObject(text, d.source)
	if err != nil {
		return err
	}
	return d.emit(topology)
}

func (d *decoder) emit(o Object) error {
	err := d.each(o)
	d.callerFailed = err != nil
	return err
}

func (d *decoder) documentPlace() string {
	return fmt.Sprintf("%s: document %d", d.source, d.documentsDone+1)
}

func (d *decoder) itemPlace() string {
	return fmt.Sprintf("%s, item %d", d.documentPlace(), d.itemsDone+1)
}

// document emits the objects of one document. A list lacks the items that have been streamed already.
func (d *decoder) document(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	h, err := documentHeader(text, d.documentPlace())
	switch {
	case err != nil:
		return err
	case isSlurmYAML(text):
		err = d.slurmYAML(text)
	case h.isList():
		err = d.list(h)
	case d.itemsDone > 0:
		err = badField("items", "only a list may hold objects here, and the kind %q is not one", clip(h.Kind)).at(d.documentPlace())
	default:
		err = d.object(text, h, header{}, d.documentPlace())
	}
	d.documentsDone++
	d.itemsDone = 0
	return err
}

// documentHeader reads a document that is an array as a List.
func documentHeader(text []byte, place string) (header, error) {
	if text[0] == '[' {
		return header{Kind: "List", Items: text}, nil
	}
	return readHeader(text, place)
}

func (d *decoder) list(list header) error {
	if list.Kind == "" {
		return badField("kind", "missing from this list; is the file cut short?").at(d.documentPlace())
	}
	items, err := list.items(d.documentPlace())
	if err != nil {
		return err
	}
	for _, item := range items {
		h, err := readHeader(item, d.itemPlace())
		if err != nil {
			return err
		}
		if err := d.item(item, h, list); err != nil {
			return err
		}
	}
	return nil
}

// item emits the next item of the current document.
func (d *decoder) item(text []byte, h, list header) error {
	place := d.itemPlace()
	d.itemsDone++
	return d.object(text, h, list, place)
}

// object emits one object, or each item of a list that lies within a list.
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
	o := Object{
		APIVersion:      h.APIVersion,
		Kind:            h.Kind,
		Namespace:       h.Metadata.Namespace,
		Name:            h.Metadata.Name,
		ResourceVersion: h.Metadata.ResourceVersion,
		Place:           fmt.Sprintf("%s (%s)", place, clip(strings.TrimSpace(h.Kind+" "+name))),
		JSON:            text,
	}
	o, err := o.WithV1DRAFields()
	if err != nil {
		return err
	}
	return d.emit(o)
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
		// Each further level would read the whole of its text again.
		if h.isList() {
			return &Error{Place: itemPlace, Problem: "lists are nested deeper than the limit of two"}
		}
		if err := d.object(item, h, list, itemPlace); err != nil {
			return err
		}
	}
	return nil
}
