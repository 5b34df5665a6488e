package helm

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/apply"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// concurrentWrites bounds the objects of one kind that are written, or tried, at a time.
const concurrentWrites = 8

// applyChanges writes the target objects and then deletes the leaving ones. Only a generated name is changed in them.
func (s *session) applyChanges(leaving, target []*unstructured.Unstructured) error {
	leaving, target = s.keepNewHooks(leaving, target)
	var objects []*unstructured.Unstructured
	if err := s.retry(func() (err error) {
		objects, err = s.adjust(leaving, target)
		return err
	}); err != nil {
		return err
	}
	if err := s.writeAll(objects); err != nil {
		return err
	}
	return s.retry(func() error {
		_, err := s.remove(leaving)
		return err
	})
}

// adjust returns what to write in place of the objects that Helm asks for. Each
// stage is one way in which a step departs from the chart.
func (s *session) adjust(leaving, target []*unstructured.Unstructured) (objects []*unstructured.Unstructured, err error) {
	for _, o := range target {
		if o.GetName() != "" {
			o = o.DeepCopy()
		}
		objects = append(objects, o)
	}
	if s.operation == rollingBack {
		if objects, err = s.forRollback(objects); err != nil {
			return nil, err
		}
	}
	if objects, err = s.withoutNewerCRDs(objects, false); err != nil {
		return nil, err
	}
	for _, o := range objects {
		s.keys.applyTo(o)
	}
	for _, stage := range []func([]*unstructured.Unstructured) error{
		s.clearHooks, s.markTests, s.keepSizes, s.keepStrandedKeys,
		func(objects []*unstructured.Unstructured) error { return s.keepAutoscaled(leaving, objects) },
		s.holdStatefulSets, s.holdDaemonSets, s.holdJobs,
	} {
		if err := stage(objects); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (s *session) write(o *unstructured.Unstructured) error {
	w, err := s.writeOf(o)
	name := o.GetName()
	if err == nil {
		// A write that has begun is finished, even if the step is interrupted.
		name, err = w.Do(context.WithoutCancel(s.ctx))
	}
	switch {
	case err == nil:
		o.SetName(name)
		return nil
	case s.operation == rollingBack && s.converted.Has(kubeobj.IdentityOf(o)) && !kubeobj.IsTransient(err):
		// Its fields are those of an API that has gone. The live object is the closest that the rollback can get.
		log.FromContext(s.ctx).Info("Left as it is, since its stored form does not fit the API that is served now", "object", kubeobj.RefOf(o).String())
		return nil
	default:
		return fmt.Errorf("write %s: %w", kubeobj.RefOf(o), err)
	}
}

// writeOf returns the write of an object, for a step or for its plan. earlierForms must have been called.
func (s *session) writeOf(o *unstructured.Unstructured) (apply.Write, error) {
	name, id, gvk := kubeobj.RefOf(o), kubeobj.IdentityOf(o), o.GroupVersionKind()
	mapping, err := s.cluster.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return apply.Write{}, err
	}
	w := apply.Write{
		API: s.delivery.dynamic.Resource(mapping.Resource).Namespace(name.Namespace), Target: o,
		Earlier: s.earlier[id], Ignore: s.step.Order.IgnoreDrift, ClientSide: s.clientSide && !s.bundledRefs.Has(name),
		// A recovery changes only what the attempt changed.
		TakeOver: !s.step.Undoing,
		// Helm 3 never refused an unknown field.
		Lenient: s.clientSide || s.operation == uninstalling || s.step.Order.Waive.Has(v1alpha1.CheckDryRunRefused),
	}
	if s.operation == rollingBack {
		w.Lenient = !s.converted.Has(id) // the cluster has taken it once, at the version that it names
	}
	if s.history.everDeployed() {
		w.ReleaseBegan = s.last.Info.FirstDeployed
	}
	if name.IsDaemonSet() {
		live, err := s.getMetadata(name)
		if err != nil {
			return w, err
		}
		if live != nil && live.Annotations[heldAnnotation] != "" {
			w.Earlier = append(slices.Clone(w.Earlier), heldForm(o))
		}
	}
	return w, nil
}

// earlierForms returns each object as the last deployed revision has it, and as those since then do.
func (s *session) earlierForms() (map[kubeobj.Ref][]*unstructured.Unstructured, error) {
	if s.earlier != nil {
		return s.earlier, nil
	}
	forms := map[kubeobj.Ref][]*unstructured.Unstructured{}
	for _, e := range s.history.sinceDeployed() {
		revision, err := s.delivery.readRevision(e)
		if err != nil {
			return nil, err
		}
		objects, err := s.decodeStored(revision.Manifest, revision.Hooks...)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			forms[kubeobj.IdentityOf(o)] = append(forms[kubeobj.IdentityOf(o)], o)
		}
	}
	s.earlier = forms
	return forms, nil
}
