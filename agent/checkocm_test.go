package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

func TestATemplatesDiffShowsNoSecret(t *testing.T) {
	version := func(n int) (objects []*unstructured.Unstructured) {
		for o, err := range kubeobj.ObjectsIn(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: hunter-secret-%[1]d, pin: "7%[1]d7"}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
  - name: main
    image: app:%[1]d
    args: [--password=hunter-flag-%[1]d, --login=hunter-secret-%[1]d, --a=hunter-variable-%[1]d]
    env: [{name: API_TOKEN, value: hunter-env-%[1]d}, {name: HTTP_PROXY, value: "http://me:hunter-proxy-%[1]d@proxy"}]`, n)) {
			if err != nil {
				t.Fatal(err)
			}
			objects = append(objects, o)
		}
		return objects
	}
	preview := ocmconfig.Preview{Replaced: version(1), Changed: version(2), Secrets: []string{"hunter-variable-1", "hunter-variable-2"}}
	plan := &delivery.Plan{ByOCM: true, Installed: preview.Replaced}
	for _, o := range preview.Changed {
		plan.Writes = append(plan.Writes, delivery.Write{Object: o})
	}
	a := newAddOn(nil, nil, "hello")
	a.learnPreview(&v1alpha1.AddOnOrderSpec{}, preview)
	got := a.changesByOCM(plan)
	if strings.Contains(got, "hunter") || strings.Contains(got, "727") || strings.Count(got, "(hidden) -> (hidden)") != 7 || !strings.Contains(got, `"app:1" -> "app:2"`) {
		t.Errorf("the diff is:\n%s", got)
	}
}

// unreadable is a cluster in which each read fails.
type unreadable struct {
	client.Client
	err error
}

func (c unreadable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return c.err
}

func TestOnlyAPassingFaultInReadingASecretHoldsAnAddOnUp(t *testing.T) {
	for fault, holds := range map[string]bool{`invalid resource name "a/b"`: false, "connection refused": true} {
		a := newAddOn(&spoke{client: unreadable{err: errors.New(fault)}}, nil, "hello")
		if err := a.learnDelivered(t.Context(), []kubeobj.Ref{kubeobj.CoreRef(kubeobj.SecretKind, "hello", "a/b")}); (err != nil) != holds {
			t.Errorf("%s: got the error %v", fault, err)
		}
	}
}
