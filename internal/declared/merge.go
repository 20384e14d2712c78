package declared

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// maxItems bounds the number of a node's amounts, members and ranges together. A node's devices have the same limit.
const maxItems = 16384

var errTooMany = fmt.Errorf("more than %d amounts, members and ranges are declared", maxItems)

// Merge joins the results of Parse and ParseFile, which it leaves unchanged.
// It refuses what would count one thing twice.
func Merge(lists ...[]*headroomv1.DeclaredResource) ([]*headroomv1.DeclaredResource, error) {
	var all list
	for _, resource := range slices.Concat(lists...) {
		if err := all.add(proto.CloneOf(resource)); err != nil {
			return nil, err
		}
	}
	return all.finish()
}

// list gathers sibling resources in the order declared. A name may repeat, as
// when each NUMA node has some of a resource.
type list struct {
	resources []*headroomv1.DeclaredResource
	items     int
	// forms says for each name whether it is declared as an amount, as members or as ranges.
	forms map[string]string
	// members has the pairs of name and member that have been declared.
	members map[[2]string]bool
	// alike finds the childless resource with a given name, NUMA node and attributes.
	alike map[string]*headroomv1.DeclaredResource
}

// add appends a resource, or merges it into an earlier one. The list may change the resource afterwards.
func (l *list) add(resource *headroomv1.DeclaredResource) error {
	if l.forms == nil {
		l.forms = map[string]string{}
		l.members = map[[2]string]bool{}
		l.alike = map[string]*headroomv1.DeclaredResource{}
	}
	l.items += countItems(resource)
	if l.items > maxItems {
		return errTooMany
	}
	name := resource.Name
	form := formOf(resource)
	if earlier, ok := l.forms[name]; ok && earlier != form {
		return fmt.Errorf("%s is declared both as %s and as %s", name, earlier, form)
	}
	l.forms[name] = form
	for _, member := range resource.Members {
		if l.members[[2]string{name, member}] {
			return fmt.Errorf("member %s of %s is declared twice", member, name)
		}
		l.members[[2]string{name, member}] = true
	}
	if len(resource.Children) == 0 {
		key := mergeKey(resource)
		if earlier := l.alike[key]; earlier != nil {
			return extend(earlier, resource)
		}
		l.alike[key] = resource
	}
	l.resources = append(l.resources, resource)
	return nil
}

func extend(earlier, later *headroomv1.DeclaredResource) error {
	// A second amount may be meant as an addition or as a correction, so it is refused.
	if later.Scalar != "" {
		return fmt.Errorf("%[1]s has two amounts, %[2]s and %[3]s; declare one total, or members as %[1]s:{%[2]s,%[3]s}",
			later.Name, earlier.Scalar, later.Scalar)
	}
	earlier.Members = append(earlier.Members, later.Members...)
	earlier.Ranges = append(earlier.Ranges, later.Ranges...)
	return nil
}

// finish sorts and joins the ranges, and refuses a number that is in two resources of one name.
func (l *list) finish() ([]*headroomv1.DeclaredResource, error) {
	byName := map[string][]*headroomv1.Range{}
	for _, resource := range l.resources {
		resource.Ranges = coalesce(resource.Ranges)
		byName[resource.Name] = append(byName[resource.Name], resource.Ranges...)
	}
	for _, resource := range l.resources {
		ranges := byName[resource.Name]
		delete(byName, resource.Name)
		slices.SortFunc(ranges, byFirst)
		for i := 1; i < len(ranges); i++ {
			if ranges[i].First <= ranges[i-1].Last {
				return nil, fmt.Errorf("number %d of %s is declared twice, with different attributes or NUMA nodes", ranges[i].First, resource.Name)
			}
		}
	}
	return l.resources, nil
}

func formOf(resource *headroomv1.DeclaredResource) string {
	switch {
	case len(resource.Members) > 0:
		return "members"
	case len(resource.Ranges) > 0:
		return "ranges"
	}
	return "an amount"
}

// mergeKey is equal for resources that have the same name, NUMA node and attributes.
func mergeKey(resource *headroomv1.DeclaredResource) string {
	// fmt prints a map in order of its keys.
	return fmt.Sprintf("%s %t %d %q", resource.Name, resource.NumaNode != nil, resource.GetNumaNode(), resource.Attributes)
}

func countItems(resource *headroomv1.DeclaredResource) int {
	count := max(1, len(resource.Members)+len(resource.Ranges))
	for _, child := range resource.Children {
		count += countItems(child)
	}
	return count
}
