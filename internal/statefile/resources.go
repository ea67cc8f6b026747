package statefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tofuseal/tofuseal/internal/jsonwalk"
	"github.com/tofuseal/tofuseal/internal/text"
)

// Instance is one object of a resource. Its JSON parts point into the payload.
type Instance struct {
	Address, Type string
	Managed       bool
	// Status is "tainted", or empty.
	Status string
	// Attributes is an object. In old states it is flat, with names such as "tags.Name".
	Attributes []byte
	// SensitivePaths is the instance's sensitive_attributes.
	SensitivePaths []byte
}

// Output is an output's declaration. Value points into the payload.
type Output struct {
	Address   string
	Sensitive bool
	Value     []byte
}

// Visitor says what Walk looks at. A function that is nil is not called.
type Visitor struct {
	// Wants narrows the resource types that Instance gets.
	Wants    func(resourceType string) bool
	Instance func(Instance)
	Output   func(Output)
}

// Walk visits the outputs and instances of a plaintext state of version 3 or 4,
// in stored order and as far as it is whole.
func Walk(payload []byte, v Visitor) {
	w := jsonwalk.New(payload)
	for name := range w.Members() {
		switch name {
		case "outputs":
			v.Outputs(w, "")
		case "resources":
			for range w.Elements() {
				v.resource(w)
			}
		case "modules":
			for range w.Elements() {
				v.version3Module(w)
			}
		}
	}
}

// Outputs visits the object of outputs that w stands before.
func (v Visitor) Outputs(w *jsonwalk.Walker, modulePrefix string) {
	for name := range w.Members() {
		output := Output{Address: modulePrefix + "output." + name}
		for field := range w.Members() {
			switch field {
			case "sensitive":
				output.Sensitive = w.True()
			case "value":
				output.Value = w.Raw()
			}
		}
		if v.Output != nil {
			v.Output(output)
		}
	}
}

func (v Visitor) wants(resourceType string) bool {
	return v.Instance != nil && (v.Wants == nil || v.Wants(resourceType))
}

// resource reads all fields before the instances, since a tool may have sorted them.
func (v Visitor) resource(w *jsonwalk.Walker) {
	var module, mode, resourceType, name string
	var instances []byte
	for field := range w.Members() {
		switch field {
		case "module":
			module = w.Text()
		case "mode":
			mode = w.Text()
		case "type":
			resourceType = w.Text()
		case "name":
			name = w.Text()
		case "instances":
			instances = w.Raw()
		}
	}
	if !v.wants(resourceType) {
		return
	}
	address := resourceType + "." + name
	if mode == "data" {
		address = "data." + address
	}
	if module != "" {
		address = module + "." + address
	}
	w = jsonwalk.New(instances)
	for range w.Elements() {
		v.instance(w, Instance{Address: address, Type: resourceType, Managed: mode != "data"})
	}
}

func (v Visitor) instance(w *jsonwalk.Walker, instance Instance) {
	for field := range w.Members() {
		switch {
		case w.Kind() == 'n':
		case field == "index_key" && w.Kind() == '"':
			instance.Address += "[" + strconv.Quote(w.Text()) + "]"
		case field == "index_key" && w.Kind() == '0':
			instance.Address += "[" + string(w.Raw()) + "]"
		case field == "attributes", field == "attributes_flat":
			instance.Attributes = w.Raw()
		case field == "status":
			instance.Status = w.Text()
		case field == "sensitive_attributes":
			instance.SensitivePaths = w.Raw()
		}
	}
	if instance.Attributes != nil {
		v.Instance(instance)
	}
}

func (v Visitor) version3Module(w *jsonwalk.Walker) {
	var prefix string
	var outputs, resources []byte
	for field := range w.Members() {
		switch field {
		case "path":
			for i := range w.Elements() {
				if i > 0 { // The first is "root".
					prefix += "module." + w.Text() + "."
				}
			}
		case "outputs":
			outputs = w.Raw()
		case "resources":
			resources = w.Raw()
		}
	}
	v.Outputs(jsonwalk.New(outputs), prefix)
	w = jsonwalk.New(resources)
	for key := range w.Members() {
		v.version3Resource(w, prefix, key)
	}
}

// version3Resource takes a key of the form [data.]TYPE.NAME[.INDEX].
func (v Visitor) version3Resource(w *jsonwalk.Walker, prefix, key string) {
	rest, isData := strings.CutPrefix(key, "data.")
	parts := strings.Split(rest, ".")
	if !v.wants(parts[0]) {
		return
	}
	if len(parts) == 3 {
		key = strings.TrimSuffix(key, "."+parts[2]) + "[" + parts[2] + "]"
	}
	instance := Instance{Address: prefix + key, Type: parts[0], Managed: !isData}
	for field := range w.Members() {
		switch field {
		case "primary":
			v.instance(w, instance)
		case "deposed":
			for range w.Elements() {
				v.instance(w, instance)
			}
		}
	}
}

// Resource is a managed instance with its top-level string attributes, which may be secret.
type Resource struct {
	Address, Type string
	Attributes    map[string]string
}

// ManagedResources returns the managed instances whose type starts with one of
// the prefixes. A payload that mentions none of them is searched, but not parsed.
func (f *File) ManagedResources(typePrefixes ...string) []Resource {
	if f.Kind != State || !text.ContainsAny(f.Bytes, typePrefixes...) {
		return nil
	}
	var found []Resource
	Walk(f.Bytes, Visitor{
		Wants: func(resourceType string) bool {
			return slices.ContainsFunc(typePrefixes, func(prefix string) bool { return strings.HasPrefix(resourceType, prefix) })
		},
		Instance: func(instance Instance) {
			if !instance.Managed {
				return
			}
			attributes, w := map[string]string{}, jsonwalk.New(instance.Attributes)
			for name := range w.Members() {
				if w.Kind() == '"' {
					attributes[name] = w.Text()
				}
			}
			found = append(found, Resource{instance.Address, instance.Type, attributes})
		},
	})
	return found
}
