package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// kind is a CRD, with its schema as a tree.
type kind struct {
	apiextensionsv1.CustomResourceDefinitionSpec
	root field
}

// field is a node of a schema. Every fact is the CRD's. The Go type adds what
// a CRD lacks: the order of the fields, and the names of their types.
type field struct {
	name     string
	required bool
	schema   *apiextensionsv1.JSONSchemaProps
	// value and goType are those of one item, in a list or a map.
	value  *apiextensionsv1.JSONSchemaProps
	goType reflect.Type
	fields []field
}

// readKinds reads the CRDs in dir, in the order of their names.
func readKinds(dir string) ([]kind, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w: run this in the checkout's root", err)
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	var kinds []kind
	for _, file := range files {
		k, err := readKind(filepath.Join(dir, file.Name()), scheme)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file.Name(), err)
		}
		kinds = append(kinds, k)
	}
	return kinds, nil
}

func readKind(path string, scheme *runtime.Scheme) (kind, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return kind{}, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(data, &crd); err != nil {
		return kind{}, err
	}
	object, err := scheme.New(v1alpha1.GroupVersion.WithKind(crd.Spec.Names.Kind))
	if err != nil {
		return kind{}, err
	}
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.GroupVersion.Version {
			root, err := newField(crd.Spec.Names.Kind, version.Schema.OpenAPIV3Schema, reflect.TypeOf(object))
			return kind{crd.Spec, root}, err
		}
	}
	return kind{}, fmt.Errorf("it has no version %s", v1alpha1.GroupVersion.Version)
}

func newField(name string, schema *apiextensionsv1.JSONSchemaProps, goType reflect.Type) (field, error) {
	f := field{name: name, schema: schema, value: schema, goType: goType}
	switch {
	case schema.Items != nil:
		f.value, f.goType = schema.Items.Schema, goType.Elem()
	case schema.AdditionalProperties != nil:
		f.value, f.goType = schema.AdditionalProperties.Schema, goType.Elem()
	}
	if f.goType.Kind() == reflect.Pointer {
		f.goType = f.goType.Elem()
	}
	if len(f.value.Properties) == 0 {
		return f, nil
	}
	for _, member := range members(f.goType) {
		property, ok := f.value.Properties[member.Name]
		if !ok {
			return f, fmt.Errorf("%s lacks %s: generate the CRDs first", name, member.Name)
		}
		child, err := newField(member.Name, &property, member.Type)
		if err != nil {
			return f, err
		}
		child.required = slices.Contains(f.value.Required, member.Name)
		f.fields = append(f.fields, child)
	}
	if len(f.fields) != len(f.value.Properties) {
		return f, fmt.Errorf("%s has a field that %s lacks: generate the CRDs first", name, f.goType)
	}
	return f, nil
}

// members returns a struct's fields under their JSON names, inlined ones included.
func members(goType reflect.Type) (all []reflect.StructField) {
	for member := range goType.Fields() {
		member.Name, _, _ = strings.Cut(member.Tag.Get("json"), ",")
		if member.Name == "" {
			all = append(all, members(member.Type)...)
		} else {
			all = append(all, member)
		}
	}
	return all
}
