package declared

import headroomv1 "github.com/headroom/headroom/proto/headroom/v1"

// mesosForms gives, for each type in Mesos's JSON, the two fields that lead to
// the resource's value, and the function that reads the value.
var mesosForms = map[string]struct {
	outer, inner string
	read         func(*headroomv1.DeclaredResource, value) error
}{
	"SCALAR": {"scalar", "value", readScalar},
	"SET":    {"set", "item", readMembers},
	"RANGES": {"ranges", "range", readMesosRanges},
}

// readMesosEntry reads {"name": "gpus", "type": "SET", "set": {"item": ["a"]}} and its like.
func readMesosEntry(resource *headroomv1.DeclaredResource, entry value) error {
	typeField := entry.field("type")
	form, known := mesosForms[typeField.node.Value]
	if !known {
		return typeField.errorf("only Mesos's JSON has this field, as SCALAR, SET or RANGES; put other facts under attributes")
	}
	fields, err := entry.fields("name", "type", "role", form.outer)
	if err != nil {
		return err
	}
	if err := readName(resource, entry, fields["name"]); err != nil {
		return err
	}
	if err := fields["role"].text(func(role string) error { return setRole(resource, role) }); err != nil {
		return err
	}
	inner, err := fields[form.outer].fields(form.inner)
	if err != nil {
		return err
	}
	if err := form.read(resource, inner[form.inner]); err != nil {
		return err
	}
	return checkOneForm(resource, entry, "scalar.value, set.item and ranges.range")
}

func readMesosRanges(resource *headroomv1.DeclaredResource, ranges value) error {
	return ranges.each(func(r value) error {
		ends, err := r.fields("begin", "end")
		if err != nil {
			return err
		}
		if ends["begin"].absent() || ends["end"].absent() {
			return r.errorf("a range needs begin and end")
		}
		return r.wrap(addRange(resource, ends["begin"].node.Value+"-"+ends["end"].node.Value))
	})
}
