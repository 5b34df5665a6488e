package helm

import (
	"fmt"
	"slices"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/storage"
)

// inventory is a session with what it has read about the cluster's storage, for one decision.
type inventory struct {
	*session
	*storage.Inventory
}

func (s *session) inventory() *inventory {
	return &inventory{s, storage.NewInventory(s.ctx, s.delivery.client, func() ([]storage.Consumer, error) {
		past, err := s.pastConsumers()
		return slices.Concat(past, consumersOf(s.next)), err
	})}
}

// consumersOf leaves out the Jobs and Pods of hooks: what those are given is for one run, and opens nothing afterwards.
func consumersOf(objects []*unstructured.Unstructured) []storage.Consumer {
	return storage.ConsumersOf(slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool {
		return isHook(o) && runsToCompletion(delivery.NameOf(o))
	}))
}

// pastConsumers returns the consumers in all of the release's stored revisions.
func (s *session) pastConsumers() ([]storage.Consumer, error) {
	if s.past != nil {
		return s.past, nil
	}
	past := []storage.Consumer{}
	for _, e := range s.history {
		release, err := s.delivery.revision(s.step.At, e.number)
		if err != nil {
			return nil, err
		}
		objects, err := s.decodeWithHooks(release.Manifest, release.Hooks)
		if err != nil {
			return nil, err
		}
		past = append(past, consumersOf(objects)...)
	}
	s.past = past
	return past, nil
}

func (s *session) decodeWithHooks(manifest string, hooks []*releasev1.Hook) ([]*unstructured.Unstructured, error) {
	objects, err := s.decode(manifest)
	if err != nil {
		return nil, err
	}
	for _, hook := range hooks {
		more, err := s.decode(hook.Manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", hook.Path, err)
		}
		objects = append(objects, more...)
	}
	return objects, nil
}
