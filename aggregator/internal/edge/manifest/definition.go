package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headroom/headroom/aggregator/internal/edge/nodereport"
	"github.com/headroom/headroom/aggregator/internal/edge/podspec"
	"github.com/headroom/headroom/aggregator/internal/model"
	"github.com/headroom/headroom/aggregator/internal/model/amount"
	"github.com/headroom/headroom/aggregator/internal/model/class"
	"github.com/headroom/headroom/internal/declared"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// Definitions reads a file that is to be applied. Any other kind in it is an error.
func Definitions(data []byte, source string) (list []*model.Definition, _ error) {
	if err := checkRequestSize(data, source); err != nil {
		return nil, err
	}
	seen := map[model.Ref]bool{}
	err := Decode(bytes.NewReader(data), source, func(o Object) error {
		d, err := o.Definition()
		switch {
		case err != nil:
			return err
		case d == nil:
			kinds := strings.Join(model.Kinds, ", ")
			return badField("kind", "%s in %q cannot be applied; only %s can", clip(o.Kind), clip(o.APIVersion), kinds).at(o.Place)
		case seen[d.Ref]:
			return badField("metadata.name", "an earlier %s in this file has this name too", d.Kind).at(o.Place)
		}
		seen[d.Ref] = true
		list = append(list, d)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Definition converts a class, a pool, a topology, a PriceList or a WorkloadKind into its definition. It returns nil for an object of another kind.
func (o Object) Definition() (*model.Definition, error) {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	inOtherGroup := strings.Contains(group, ".") && !strings.HasPrefix(headroomAPIVersion, group)
	var read func(*model.Definition) (spec any, _ *Error)
	switch {
	case o.Kind == class.DeviceClass && group == resourcev1.GroupName:
		read = o.deviceClass
		o.APIVersion = resourcev1.SchemeGroupVersion.String()
	case o.Kind == class.ResourceClass && !inOtherGroup:
		// The examples in the Kubernetes proposal for resource classes have no apiVersion.
		o.APIVersion = cmp.Or(o.APIVersion, headroomAPIVersion)
		read = o.resourceClass
	case o.Kind == model.ResourcePool && !inOtherGroup:
		read = o.resourcePool
	case o.Kind == model.PriceList && !inOtherGroup:
		read = o.priceList
	case o.isWorkloadKind():
		read = o.workloadKindDefinition
	case o.Kind == model.Topology && !inOtherGroup:
		read = o.headroomTopology
	case o.Kind == model.Topology && group == kueueGroup:
		read = o.kueueTopology
		o.APIVersion = headroomAPIVersion
	case o.isConfigMapWith(sakkaraTopologyLabel):
		read = o.sakkaraTopology
		o.APIVersion = headroomAPIVersion
		o.Kind = model.Topology
	default:
		return nil, nil
	}
	d := &model.Definition{Ref: model.Ref{Kind: o.Kind, Name: o.Name}}
	spec, bad := read(d)
	// An imported topology may have a name other than that of its object.
	o.Name = d.Name
	bad = cmp.Or(bad, o.checkName())
	if bad != nil {
		return nil, bad.at(o.Place)
	}
	d.Manifest = storedForm(o.APIVersion, o.Kind, o.Name, spec)
	// The stored manifest is read again under the limit of a request, and an imported topology can be larger than its source.
	if err := checkRequestSize(d.Manifest, o.Place+", as it would be stored"); err != nil {
		return nil, err
	}
	return d, nil
}

func storedForm(apiVersion, kind, name string, spec any) []byte {
	return encodeTree(map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}, "spec": spec})
}

func (o Object) checkName() *Error {
	switch {
	case o.Name == "":
		return badField("metadata.name", "missing")
	case len(validation.IsDNS1123Subdomain(o.Name)) > 0:
		return badField("metadata.name", "%q must be at most 253 lower-case letters, digits, dashes and dots", clip(o.Name))
	case o.Kind == class.ResourceClass && !amount.IsClass(o.Name):
		return badField("metadata.name", "%s is one of Kubernetes's own resources", o.Name)
	}
	return nil
}

func (o Object) resourceClass(d *model.Definition) (any, *Error) {
	spec := &headroomv1.ResourceClassSpec{}
	if bad := o.intoHeadroomKind("spec", spec); bad != nil {
		return nil, bad
	}
	if spec.GetResourceName() == "" && len(spec.GetResourceSelector()) == 0 {
		return nil, badField("spec", "needs a resourceName, a resourceSelector or both")
	}
	selector, err := class.NewSelector(spec.GetResourceName(), podspec.ParseResourceSelector(spec.GetResourceSelector()), nil)
	if err != nil {
		return nil, selectorError("spec", err)
	}
	d.Class = &class.Class{Kind: o.Kind, Name: o.Name, Selector: selector}
	return messageTree(spec)
}

func (o Object) deviceClass(d *model.Definition) (any, *Error) {
	var object resourcev1.DeviceClass
	unknown, bad := decodeChecked(o.JSON, &object)
	if bad != nil {
		return nil, bad
	}
	// A misspelt selector would make a class of every device.
	i := slices.IndexFunc(unknown, func(field string) bool { return strings.HasPrefix(field, "spec.") })
	if i >= 0 && len(object.Spec.Selectors) == 0 {
		return nil, unknownField(unknown[i], []string{"selectors", "config", "extendedResourceName"})
	}
	var err error
	d.Class, err = DeviceClass(&object)
	if err != nil {
		return nil, selectorError("spec", err)
	}
	// The configuration is for the driver alone, and may hold secrets.
	object.Spec.Config = nil
	return object.Spec, nil
}

var celField = regexp.MustCompile(`^cel(\[\d+\])`)

// DeviceClass compiles a DeviceClass. Its errors begin with a field of the spec.
func DeviceClass(object *resourcev1.DeviceClass) (*class.Class, error) {
	if len(object.Spec.Selectors) > resourcev1.DeviceSelectorsMaxSize {
		return nil, fmt.Errorf("selectors: past the limit of %d", resourcev1.DeviceSelectorsMaxSize)
	}
	selector, err := class.NewSelector("", nil, expressions(object.Spec.Selectors))
	if err != nil {
		return nil, errors.New(celField.ReplaceAllString(err.Error(), "selectors$1.cel.expression"))
	}
	selector.OnlyDRA = true
	return &class.Class{
		Kind:             class.DeviceClass,
		Name:             object.Name,
		Selector:         selector,
		ExtendedResource: textOf(object.Spec.ExtendedResourceName),
	}, nil
}

func (o Object) resourcePool(d *model.Definition) (any, *Error) {
	spec, bad := o.headroomSpec("spec")
	if bad != nil {
		return nil, bad
	}
	_, isMapping := spec.(map[string]any)
	if !isMapping {
		return nil, wrongType("spec", "a mapping with resources", spec)
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return nil, badField("spec", "%v", err)
	}
	resources, err := declared.ParseFile("", text)
	if err == nil {
		d.Pool, err = nodereport.DeclaredDevices(resources)
	}
	switch {
	case err != nil:
		// The error's line counts within the spec and not the file, so it is left out.
		return nil, badField("spec", "%s", strings.TrimPrefix(strings.TrimPrefix(err.Error(), ": "), "line 1: "))
	case len(d.Pool) == 0:
		return nil, badField("spec.resources", "missing")
	}
	for i := range d.Pool {
		device := &d.Pool[i]
		device.MultiNode = true
		device.NUMA = nil
		device.Pool = strings.TrimSuffix(o.Name+"/"+device.Pool, "/")
		device.Family = o.Name + " " + device.Family
	}
	return spec, nil
}
