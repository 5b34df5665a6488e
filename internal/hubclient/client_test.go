package hubclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/test/pintest"
)

// serve returns a client of a server that answers every request with one handler.
func serve(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(&rest.Config{Host: server.URL}, timeout)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func refuseWith(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		status := err.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

var pinResource = schema.GroupResource{Group: "example", Resource: "addonpins"}

func TestErrorsNameTheirCauseAndTheFix(t *testing.T) {
	byWebhook := func(err *apierrors.StatusError) http.HandlerFunc {
		return refuseWith(webhookerrors.ToStatusErr("pins.example", &err.ErrStatus))
	}
	invalid := func(errs ...*field.Error) *apierrors.StatusError {
		return apierrors.NewInvalid(schema.GroupKind{Group: "example", Kind: "AddOnPin"}, "hello", errs)
	}
	noVersion := field.Invalid(field.NewPath("spec", "x"), field.OmitValueType{}, "no such\x1b version")
	for name, tc := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"a group that is not served": {http.NotFound, "HUB is not a hub with Pinion installed: check --context"},
		"a kind that is not served":  {refuseWith(apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)), "HUB is not a hub with Pinion installed: check --context"},
		"an old login":               {refuseWith(apierrors.NewUnauthorized("")), "the hub at HUB does not accept your credentials: log in again"},
		"no answer in time":          {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "cannot reach the hub at HUB (context deadline exceeded): check --context and the network"},
		"a webhook that is down": {
			refuseWith(apierrors.NewInternalError(errors.New(`failed calling webhook "pins.example"`))),
			`the hub cannot check the change: check that pinion-hub is running (Internal error occurred: failed calling webhook "pins.example")`,
		},
		"a webhook's refusal":                        {byWebhook(apierrors.NewBadRequest("spec.x: no such\x1b version")), "spec.x: no such version"},
		"an invalid field":                           {byWebhook(invalid(noVersion)), "spec.x: no such version"},
		"a forbidden edit":                           {byWebhook(apierrors.NewForbidden(pinResource, "hello", errors.New("spec.x: no such\x1b version"))), "spec.x: no such version"},
		"a value that looks like the server's words": {byWebhook(invalid(field.Invalid(field.NewPath("x"), "a: Invalid value: b", "no"))), `x: "a: Invalid value: b": no`},
		"a CEL rule, and another":                    {refuseWith(invalid(field.Invalid(field.NewPath("spec"), "object", "is fixed"), field.Required(field.NewPath("y"), ""))), "[spec: is fixed, y: Required value]"},
	} {
		t.Run(name, func(t *testing.T) {
			c := serve(t, time.Second, tc.handler)
			_, err := c.FindPin(t.Context(), "edge-1", "hello")
			if got := strings.ReplaceAll(fmt.Sprint(err), c.Config.Host, "HUB"); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestAMissingPinIsNoError(t *testing.T) {
	if pin, err := serve(t, 0, refuseWith(apierrors.NewNotFound(pinResource, "hello"))).FindPin(t.Context(), "edge-1", "hello"); pin != nil || err != nil {
		t.Errorf("got %v, %v", pin, err)
	}
}

func TestChecksAreSkippedForAUserWhoMayNotMakeThem(t *testing.T) {
	c := serve(t, 0, refuseWith(apierrors.NewForbidden(pinResource, "", errors.New("no"))))
	if err := errors.Join(c.CheckClusters(t.Context(), "edge-1"), c.CheckAddOn(t.Context(), "hello")); err != nil {
		t.Error(err)
	}
}

func TestADryRunStoresNothing(t *testing.T) {
	for dryRun, want := range map[DryRun][]string{
		DryRunNone:   {"fieldManager=pinion"},
		DryRunServer: {"dryRun=All&fieldManager=pinion"},
		DryRunClient: nil,
	} {
		var queries []string
		c := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
			queries = append(queries, r.URL.RawQuery)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, "{}")
		})
		writer := c.Writer(dryRun)
		err := errors.Join(
			writer.Create(t.Context(), pintest.New()), writer.Update(t.Context(), pintest.New()),
			writer.Patch(t.Context(), pintest.New(), client.RawPatch(types.MergePatchType, []byte("{}"))))
		if err != nil || !slices.Equal(queries, slices.Repeat(want, 3)) {
			t.Errorf("%s: sent %q: %v", dryRun, queries, err)
		}
	}
}

func TestEachReadsEveryPage(t *testing.T) {
	c := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
		page := r.FormValue("continue")
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"metadata": {"continue": %q}, "items": [{"metadata": {"name": "%s/%s"}}]}`, map[string]string{"": "next"}[page], page, r.FormValue("limit"))
	})
	var names []string
	err := Each(t.Context(), c, &v1alpha1.AddOnPinList{}, 1, func(pin *v1alpha1.AddOnPin) error {
		names = append(names, pin.Name)
		return nil
	})
	if err != nil || !slices.Equal(names, []string{"/1", "next/1"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestAWatchTellsAnOutageFromARefusal(t *testing.T) {
	down, forbidden, unauthorized := errors.New("down"), apierrors.NewForbidden(pinResource, "", errors.New("no")), apierrors.NewUnauthorized("")
	for name, tc := range map[string]struct {
		answers []error
		want    []EventKind
	}{
		"all is well":                  {[]error{nil, apierrors.NewResourceExpired(""), nil}, nil},
		"an outage is reported once":   {[]error{nil, down, down, nil, nil}, []EventKind{Lost, Regained}},
		"a starting server may refuse": {[]error{down, forbidden, unauthorized, nil}, []EventKind{Lost, Regained}},
		"a user without the right":     {[]error{forbidden}, []EventKind{Refused}},
		"a login that has expired":     {[]error{nil, unauthorized}, []EventKind{Refused}},
	} {
		events := make(chan PinEvent, len(tc.answers))
		w := &watcher[*v1alpha1.AddOnPin]{events: events}
		for _, err := range tc.answers {
			w.reportConnection(t.Context(), err)
		}
		close(events)
		var got []EventKind
		for e := range events {
			got = append(got, e.Kind)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestTheMapperKnowsListsAndTheConfigsOfReleases(t *testing.T) {
	c := serve(t, 0, http.NotFound)
	for object, want := range map[runtime.Object]bool{
		&v1alpha1.AddOnPinList{}:                   true,
		&v1alpha1.AddOnReleaseList{}:               false,
		ocmconfig.Blank(v1alpha1.ConfigDeployment): true,
		ocmconfig.Blank(v1alpha1.ConfigTemplate):   false,
	} {
		if namespaced, err := c.IsObjectNamespaced(object); err != nil || namespaced != want {
			t.Errorf("%T: got %t, %v", object, namespaced, err)
		}
	}
}

func TestAWatchNoticesAHubThatHangsUp(t *testing.T) {
	var down atomic.Bool
	c := serve(t, 0, func(w http.ResponseWriter, r *http.Request) {
		// The first watch is the hub's last answer.
		if down.Load() || (r.FormValue("watch") != "" && !down.Swap(true)) {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}}`)
	})
	events, stop := c.WatchRollout(t.Context(), "spring")
	defer stop()
	for event := range events {
		if event.Kind == Lost {
			return
		}
	}
}
