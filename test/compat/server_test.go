package compat

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// server is a real API server with today's CRDs, and none of Pinion's programs.
type server struct {
	client.Client
	config *rest.Config
}

func TestWhatEarlierReleasesStored(t *testing.T) {
	log.SetLogger(logr.Discard())
	// ForMeasuring leaves out the spokes.
	config := sandboxtest.Start(t, sandbox.Options{WithoutPinion: true, ForMeasuring: true}).Config(sandbox.Hub)
	// The chart's policies let only the hub write a history or a record. The group is for the other examples.
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + v1alpha1.DefaultNamespace + ":pinion-hub", Groups: []string{"system:masters"}}
	c, err := sandbox.NewClient(config)
	must(t, err)
	s := server{client.WithFieldValidation(c, metav1.FieldValidationStrict), config}

	eachFile(t, "objects/*.yaml", s.returnsObjectsWhole)
	eachFile(t, "records.yaml", s.opensRecords)
	eachFile(t, "revisions.yaml", s.opensRevisions)
	eachFile(t, "configs.yaml", s.digestsConfigsAlike)
	eachFile(t, "outbox.yaml", s.sendsWhatIsOwed)
	eachFile(t, "certificates.yaml", s.keepsCertificates)
}

// store writes an object and its status, until the test ends.
func (s server) store(t *testing.T, example *unstructured.Unstructured) {
	t.Helper()
	if name := example.GetNamespace(); name != "" {
		must(t, client.IgnoreAlreadyExists(s.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})))
	}
	object := example.DeepCopy()
	err := s.Create(t.Context(), object)
	if err == nil {
		s.deleteAfter(t, object)
		if status, ok := example.DeepCopy().Object["status"]; ok {
			object.Object["status"] = status
			err = s.Status().Update(t.Context(), object)
		}
	}
	if err != nil {
		t.Fatalf("This breaks stored data: the API server refuses %s: %v", example.GetName(), err)
	}
}

// deleteAfter leaves the name free for the next release's examples.
func (s server) deleteAfter(t *testing.T, object client.Object) {
	t.Cleanup(func() { must(t, s.Delete(context.Background(), object)) })
}

func (s server) returnsObjectsWhole(t *testing.T, path string) {
	for _, example := range objectsIn(t, read(t, path)) {
		s.store(t, example)
		got := &unstructured.Unstructured{}
		got.SetGroupVersionKind(example.GroupVersionKind())
		must(t, s.Get(t.Context(), client.ObjectKeyFromObject(example), got))
		requireWhole(t, example.GetName(), jsonOf(t, example), jsonOf(t, got))
	}
}

func (s server) opensRecords(t *testing.T, path string) {
	for _, secret := range objectsIn(t, read(t, path)) {
		s.store(t, secret)
		_, addOn, _ := strings.Cut(secret.GetName(), ".")
		records := record.Store{Client: s.Client, Namespace: secret.GetNamespace()}

		addOns, err := records.AddOns(t.Context())
		must(t, err)
		if !slices.Contains(addOns, addOn) {
			t.Errorf("This breaks stored data: the agent does not find %s", secret.GetName())
		}
		opened, err := records.Load(t.Context(), addOn)
		if err == nil {
			err = records.Save(t.Context(), addOn, opened)
		}
		if err != nil {
			t.Fatalf("This breaks stored data: %v", err)
		}
		var saved corev1.Secret
		must(t, s.Get(t.Context(), client.ObjectKeyFromObject(secret), &saved))
		requireWhole(t, addOn, storedRecord(t, secret), saved.Data["record.json"])
	}
}

// Another digest of the same configs would stall every pin of their release.
func (s server) digestsConfigsAlike(t *testing.T, path string) {
	for _, config := range objectsIn(t, read(t, path)) {
		s.store(t, config)
	}
	releases := objectsIn(t, read(t, filepath.Dir(path), "objects", "addonreleases.yaml"))
	checked := false
	for _, object := range releases {
		release := typed(t, object).(*v1alpha1.AddOnRelease)
		if release.Spec.ConfigsDigest == "" {
			continue
		}
		digest, refusal, err := index.ConfigsDigest(t.Context(), s, release)
		must(t, err)
		if checked = true; digest != release.Spec.ConfigsDigest {
			t.Errorf("This breaks stored data: the configs of %s have the digest %q, not %s (refusal: %v)", release.Name, digest, release.Spec.ConfigsDigest, refusal)
		}
	}
	if !checked {
		t.Error("no release beside these configs has a configsDigest")
	}
}
