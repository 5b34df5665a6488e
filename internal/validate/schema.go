package validate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
)

var scheme = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(s))
	return s
})

// definition is one CRD. Its rules are compiled when first needed.
type definition struct {
	namespaced bool
	schema     func() (*schema, error)
}

// definitions returns the chart's CRDs by kind.
var definitions = sync.OnceValues(func() (map[string]*definition, error) {
	chart, err := deploy.Chart(buildinfo.Version)
	if err != nil {
		return nil, err
	}
	kinds := map[string]*definition{}
	for _, file := range chart.Files {
		if path.Dir(file.Name) != "definitions" {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(file.Data, &crd); err != nil {
			return nil, fmt.Errorf("read %s: %w", file.Name, err)
		}
		namespaced := crd.Spec.Scope == apiextensionsv1.NamespaceScoped
		for _, version := range crd.Spec.Versions {
			if version.Name == v1alpha1.GroupVersion.Version {
				kinds[crd.Spec.Names.Kind] = &definition{namespaced, sync.OnceValues(func() (*schema, error) {
					return compile(version.Schema.OpenAPIV3Schema, namespaced)
				})}
			}
		}
	}
	return kinds, nil
})

// schema does for one kind what the API server does.
type schema struct {
	namespaced bool
	structure  *structural.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

func compile(external *apiextensionsv1.JSONSchemaProps, namespaced bool) (*schema, error) {
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, &props, nil); err != nil {
		return nil, fmt.Errorf("convert a CRD's schema: %w", err)
	}
	structure, err := structural.NewStructural(&props)
	openAPI, _, validatorErr := validation.NewSchemaValidator(&props)
	if err := cmp.Or(err, validatorErr); err != nil {
		return nil, fmt.Errorf("compile a CRD's schema: %w", err)
	}
	return &schema{namespaced, structure, openAPI, cel.NewValidator(structure, true, celconfig.PerCallLimit)}, nil
}

// decode drops and reports unknown fields and malformed metadata, and fills in defaults.
func (s *schema) decode(object *unstructured.Unstructured, written *manifest.Object) []fault {
	faults := unquotedMetadata(object, written)
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		faults = append(faults, fault{"metadata", fmt.Sprintf("%v. Correct that value", err)})
		meta = &metav1.ObjectMeta{Name: written.Name}
	}
	if meta == nil {
		meta = &metav1.ObjectMeta{}
	}
	if meta.Name == "" && meta.GenerateName != "" {
		meta.Name = meta.GenerateName + "x"
	}
	meta.Namespace = cmp.Or(meta.Namespace, metav1.NamespaceDefault)
	if !s.namespaced {
		meta.Namespace = ""
	}
	if err := objectmeta.SetObjectMeta(object.Object, meta); err != nil {
		faults = append(faults, fault{"metadata", err.Error()})
	}
	unknown = append(unknown, pruning.PruneWithOptions(object.Object, s.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	for _, name := range unknown {
		faults = append(faults, fault{name, "is not a field. " + suggest(name[strings.LastIndex(name, ".")+1:], s.siblings(name))})
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structure)
	defaulting.Default(object.Object, s.structure)
	// A create ignores the status.
	delete(object.Object, "status")
	return faults
}

// unquotedMetadata reports names, labels and annotations that YAML has not read as text, and puts the text in their place.
func unquotedMetadata(object *unstructured.Unstructured, written *manifest.Object) []fault {
	var faults []fault
	check := func(fields map[string]any, parent, key string) {
		switch fields[key].(type) {
		case bool, int64, float64:
			_, text := written.Find(parent + "." + key)
			faults, fields[key] = append(faults, fault{parent + "." + key, needsQuotes(text)}), text
		}
	}
	metadata, _ := object.Object["metadata"].(map[string]any)
	check(metadata, "metadata", "name")
	check(metadata, "metadata", "namespace")
	for _, name := range []string{"labels", "annotations"} {
		pairs, _ := metadata[name].(map[string]any)
		for key := range pairs {
			check(pairs, "metadata."+name, key)
		}
	}
	return faults
}

// siblings returns the fields that may stand where an unknown one does.
func (s *schema) siblings(unknown string) []string {
	steps := strings.Split(unknown, ".")
	if steps[0] == "metadata" {
		return []string{"annotations", "labels", "name", "namespace"}
	}
	at := *s.structure
	for _, step := range steps[:len(steps)-1] {
		name, _, indexed := strings.Cut(step, "[")
		at = at.Properties[name]
		if indexed && at.Items != nil {
			at = *at.Items
		}
	}
	return slices.Sorted(maps.Keys(at.Properties))
}

func (s *schema) validate(ctx context.Context, object *unstructured.Unstructured) field.ErrorList {
	errs := slices.Concat(
		apivalidation.ValidateObjectMetaAccessor(object, s.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object.Object, s.openAPI),
		listtype.ValidateListSetsAndMaps(nil, s.structure, object.Object))
	// The CEL rules rely on the types, the bounds and the required fields.
	if s.rules == nil || slices.ContainsFunc(errs, func(err *field.Error) bool {
		return slices.Contains([]field.ErrorType{field.ErrorTypeRequired, field.ErrorTypeTypeInvalid, field.ErrorTypeTooLong, field.ErrorTypeTooMany}, err.Type)
	}) {
		return errs
	}
	broken, _ := s.rules.Validate(ctx, nil, s.structure, object.Object, nil, celconfig.RuntimeCELCostBudget)
	return append(errs, broken...)
}
