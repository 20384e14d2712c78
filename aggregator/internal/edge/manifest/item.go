package manifest

// itemReader reads the items of a JSON list. A dump has a great many items, so the reader scans each of them
// only once: it copies an item member by member, and on the way sets apart the few members that the header is read from.
type itemReader struct {
	*jsonReader
	// item and head are used again for each item.
	item, head []byte
}

// The members of an item that its header is not read from. The names are as JSON writes them.
var (
	bodyMembers     = map[string]bool{`"spec"`: true, `"status"`: true}
	metadataDetails = map[string]bool{`"labels"`: true, `"annotations"`: true, `"ownerReferences"`: true}
)

// next returns the next item without its managed fields, which are often half of its text and are never read.
// head is enough of the item to read its header from. Both are valid until the next call.
func (r *itemReader) next() (item, head []byte, _ error) {
	if r.decoder.PeekKind() != '{' {
		item, err := r.readValue()
		return item, item, err
	}
	r.input.valueStart = r.decoder.InputOffset()
	r.item = r.item[:0]
	r.head = r.head[:0]
	if err := r.copyObject(r.copyItemMember); err != nil {
		return nil, nil, r.explain(err)
	}
	r.input.valueStart = r.decoder.InputOffset()
	return r.item, r.head, r.checkLimits(r.item)
}

// copyObject copies an object's brackets, and calls copyMember with each member's name. The name is valid until the next read.
func (r *itemReader) copyObject(copyMember func(name []byte) error) error {
	if _, err := r.decoder.ReadToken(); err != nil {
		return err
	}
	r.item = append(r.item, '{')
	r.head = append(r.head, '{')
	for r.hasNext() {
		name, err := r.decoder.ReadValue()
		if err != nil {
			return err
		}
		if err := copyMember(name); err != nil {
			return err
		}
	}
	r.item = append(r.item, '}')
	r.head = append(r.head, '}')
	_, err := r.decoder.ReadToken()
	return err
}

func (r *itemReader) copyItemMember(name []byte) error {
	inHead := !bodyMembers[string(name)]
	isMetadata := string(name) == `"metadata"`
	r.copyName(name, inHead)
	if isMetadata && r.decoder.PeekKind() == '{' {
		return r.copyObject(r.copyMetadataMember)
	}
	return r.copyValue(inHead)
}

func (r *itemReader) copyMetadataMember(name []byte) error {
	if string(name) == `"managedFields"` {
		_, err := r.decoder.ReadValue()
		return err
	}
	inHead := !metadataDetails[string(name)]
	r.copyName(name, inHead)
	return r.copyValue(inHead)
}

func (r *itemReader) copyName(name []byte, inHead bool) {
	r.item = appendName(r.item, name)
	if inHead {
		r.head = appendName(r.head, name)
	}
}

func (r *itemReader) copyValue(inHead bool) error {
	value, err := r.decoder.ReadValue()
	r.item = append(r.item, value...)
	if inHead {
		r.head = append(r.head, value...)
	}
	return err
}

// appendName begins the next member of an open object.
func appendName(object, name []byte) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	object = append(object, name...)
	return append(object, ':')
}
