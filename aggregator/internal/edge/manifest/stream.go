package manifest

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// streamJSON emits the items of a list as they are read, so that a list of any length takes little memory.
// The rest of each document is collected, and is then read like a YAML document.
func (d *decoder) streamJSON(text io.Reader) error {
	r := newJSONReader(text, d.source)
	return r.eachDocument(func() error {
		s := documentStream{decoder: d, reader: r}
		if err := s.read(); err != nil {
			return err
		}
		return d.document(s.rest)
	})
}

// documentStream reads one JSON document.
type documentStream struct {
	decoder *decoder
	reader  *jsonReader
	// rest is the document so far, without the items that have been emitted.
	rest []byte
	// restValues estimates the number of values in rest.
	restValues int
	// itemsSeen says that the document has had an array of items.
	itemsSeen bool
	// itemsKept says that rest has items, which wait for the kind of their list.
	itemsKept bool
}

func (s *documentStream) read() error {
	switch s.reader.decoder.PeekKind() {
	case '[':
		return s.readItems(header{Kind: "List"})
	case '{':
		return s.readMembers()
	}
	return s.keepValue()
}

func (s *documentStream) readMembers() error {
	if err := s.keepBracket('{'); err != nil {
		return err
	}
	for s.reader.hasNext() {
		if err := s.readMember(); err != nil {
			return err
		}
		s.rest = append(s.rest, ',')
	}
	return s.keepBracket('}')
}

func (s *documentStream) readMember() error {
	key, err := s.reader.readValue()
	if err != nil {
		return err
	}
	// Only the first array of items can be streamed, or the objects would be out of order.
	mayBeList := string(key) == `"items"` && !s.itemsSeen && s.reader.decoder.PeekKind() == '['
	var list header
	if mayBeList {
		s.itemsSeen = true
		membersSoFar := slices.Concat(bytes.TrimSuffix(s.rest, []byte(",")), []byte("}"))
		list, err = readHeader(membersSoFar, s.decoder.documentPlace())
		if err != nil {
			return err
		}
	}
	s.rest = append(s.rest, key...)
	s.rest = append(s.rest, ':')
	// kubectl prints a list's kind after its items.
	if mayBeList && (list.Kind == "" || strings.HasSuffix(list.Kind, "List")) {
		return s.readItems(list)
	}
	return s.keepValue()
}

// readItems takes what is known of the list from the members that precede its items.
func (s *documentStream) readItems(list header) error {
	if err := s.keepBracket('['); err != nil {
		return err
	}
	items := itemReader{jsonReader: s.reader}
	for s.reader.hasNext() {
		item, head, err := items.next()
		if err != nil {
			return err
		}
		if err := s.emitOrKeep(item, head, list); err != nil {
			return err
		}
	}
	return s.keepBracket(']')
}

// emitOrKeep keeps an item whose kind is not known yet, and all items after it, until the end of the document.
func (s *documentStream) emitOrKeep(item, head []byte, list header) error {
	if !s.itemsKept {
		h, err := readHeader(head, s.decoder.itemPlace())
		if err != nil && list.Kind != "" {
			return err
		}
		listIsKnown := list.Kind != "" && list.APIVersion != ""
		if err == nil && (h.Kind != "" || listIsKnown) {
			return s.decoder.item(item, h, list)
		}
	}
	s.itemsKept = true
	compact := jsontext.Value(item)
	_ = compact.Compact() // The item has just been read as JSON.
	return s.keep(append(compact, ','))
}

func (s *documentStream) keepValue() error {
	value, err := s.reader.readValue()
	if err != nil {
		return err
	}
	return s.keep(value)
}

func (s *documentStream) keepBracket(bracket byte) error {
	s.rest = append(bytes.TrimSuffix(s.rest, []byte(",")), bracket)
	return s.reader.skipBracket()
}

// keep adds text to the rest of the document, which has the limits of one object.
func (s *documentStream) keep(text []byte) error {
	s.rest = append(s.rest, text...)
	s.restValues += 1 + countJSONValues(text)
	if len(s.rest) <= maxObjectBytes && s.restValues <= maxValues {
		return nil
	}
	problem := "past the limit of 32 MiB and a million values in one object"
	if s.itemsKept {
		problem += "; a longer list needs a kind in each item, or its own apiVersion and kind before its items"
	}
	return s.reader.errorHere(problem)
}
