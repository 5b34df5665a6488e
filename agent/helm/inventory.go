package helm

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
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
		return isHook(o) && kubeobj.RefOf(o).RunsToCompletion()
	}))
}

// pastConsumers returns the consumers in all of the release's stored revisions.
func (s *session) pastConsumers() ([]storage.Consumer, error) {
	if s.past != nil {
		return s.past, nil
	}
	past := []storage.Consumer{}
	for _, e := range s.history {
		release, err := s.delivery.readRevision(e)
		if err != nil {
			return nil, err
		}
		objects, err := s.decodeStored(release.Manifest, release.Hooks...)
		if err != nil {
			return nil, err
		}
		past = append(past, consumersOf(objects)...)
	}
	s.past = past
	return past, nil
}
