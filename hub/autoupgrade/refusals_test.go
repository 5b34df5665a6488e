package autoupgrade

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// answering gives one answer to every create.
type answering struct {
	client.Client
	err error
}

func (a answering) Create(context.Context, client.Object, ...client.CreateOption) error { return a.err }

func TestARefusalLastsUntilARolloutIsTakenOrNoneIsDue(t *testing.T) {
	var r reconciler
	catalogs := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer catalogs.ShutDown()
	if err := r.refusals.Changes().Start(t.Context(), catalogs); err != nil {
		t.Fatal(err)
	}
	due, resource := new(ran("auto-hello-1.0.1", "1.0.1", "")), schema.GroupResource{Resource: "addonrollouts"}
	forbidden := apierrors.NewForbidden(resource, due.Name, errors.New("over quota"))
	for _, step := range []struct {
		name         string
		rollout      *v1alpha1.AddOnRollout
		answer       error
		says         string
		news, failed bool
	}{
		{name: "nothing is due"},
		{name: "a policy refuses it", rollout: due, answer: forbidden, says: "over quota", news: true},
		{name: "and again", rollout: due, answer: forbidden, says: "over quota"},
		{name: "the API server is away", rollout: due, answer: apierrors.NewServiceUnavailable("away"), says: "over quota", failed: true},
		{name: "its name is taken", rollout: due, answer: apierrors.NewAlreadyExists(resource, due.Name), says: "auto-hello-1.0.1 is taken", news: true},
		{name: "it is created", rollout: due, news: true},
		{name: "the next is refused", rollout: due, answer: forbidden, says: "over quota", news: true},
		{name: "and is no longer due", news: true},
	} {
		r.client = answering{err: step.answer}
		if err := r.start(t.Context(), "hello", step.rollout); (err != nil) != step.failed {
			t.Errorf("%s: got the error %v", step.name, err)
		}
		if got := r.refusals.Of("hello"); (got == nil) != (step.says == "") || (got != nil && !strings.Contains(got.Message, step.says)) {
			t.Errorf("%s: got %+v, want %q", step.name, got, step.says)
		}
		news := catalogs.Len() > 0
		if news != step.news {
			t.Errorf("%s: the catalog is queued: %t", step.name, news)
		}
		if news {
			request, _ := catalogs.Get()
			catalogs.Done(request)
		}
	}
}
