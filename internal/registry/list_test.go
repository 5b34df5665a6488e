package registry

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// tagPages serves each body as a page. link formats the Link header from the next page's number.
func tagPages(link string, bodies ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		if page+1 < len(bodies) {
			w.Header().Set("Link", fmt.Sprintf(link, page+1))
		}
		fmt.Fprint(w, bodies[page])
	}
}

const relativeLink = `</v2/charts/hello/tags/list?page=%d>; rel="next"`

func TestListReadsTags(t *testing.T) {
	pages := []string{`{"tags": ["1.0.0"]}`, `{"tags": []}`, `{"tags": ["1.10.0", "1.9.0"]}`}
	all := []v1alpha1.Version{"1.10.0", "1.9.0", "1.0.0"}
	for name, tc := range map[string]struct {
		tags http.HandlerFunc
		want []v1alpha1.Version
	}{
		"no tags":                  {tagPages("", `{"tags": null}`), nil},
		"spellings":                {tagPages("", `{"tags": ["v1.0.0", "V1.0.0", "1.00.0", "1.0.0", "1.08.0", "1.0.0_b.1", "v2.0.0-rc.1"]}`), []v1alpha1.Version{"2.0.0-rc.1", "1.8.0", "1.0.0+b.1", "1.0.0"}},
		"tags that are no version": {tagPages("", `{"tags": ["latest", "1.2", "sha256-ab.sig", "1.0.0"]}`), all[2:]},
		"pages":                    {tagPages(relativeLink, pages...), all},
		"several links":            {tagPages(`<?page=0>; rel="first", <?page=%d>; rel=next`, pages...), all},
		"a link to an inner name":  {tagPages(`<http://inner.invalid/v2/charts/hello/tags/list?page=%d>; rel="next"`, pages...), all},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, basicAuth(intercept(newRegistry(), "/tags/list", tc.tags)))
			got, err := routed(map[string]*httptest.Server{hostOf(server): server}).List(t.Context(), ociSource(hostOf(server)), CredentialsFromPassword("ada", "s3cret"))
			must(t, err)
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestListNeverReturnsPartOfAList(t *testing.T) {
	for name, tc := range map[string]struct {
		secondPage http.HandlerFunc
		reason     v1alpha1.Reason
		text       string
		retryAfter time.Duration
	}{
		"rate limit": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		}, v1alpha1.ReasonRegistryUnavailable, "429", 90 * time.Second},
		"a loop": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", fmt.Sprintf(relativeLink, 1))
			fmt.Fprint(w, `{}`)
		}, v1alpha1.ReasonInvalidChart, "does not end", 0},
		"no end": {func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			w.Header().Set("Link", fmt.Sprintf(relativeLink, page+1))
			fmt.Fprint(w, `{}`)
		}, v1alpha1.ReasonInvalidChart, "does not end", 0},
		"a login page": {tagPages("", "", "<html>"), v1alpha1.ReasonInvalidChart, "malformed", 0},
		"gone":         {http.NotFound, v1alpha1.ReasonChartNotFound, "not found", 0},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, intercept(newRegistry(), "/tags/list", func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Has("page") {
					tc.secondPage(w, r)
				} else {
					tagPages(relativeLink, `{"tags": ["1.0.0"]}`, "")(w, r)
				}
			}))
			got, err := NewClient().List(t.Context(), ociSource(hostOf(server)), Credentials{})
			wantError(t, err, tc.reason, tc.text)
			if e, _ := errors.AsType[*Error](err); got != nil || e.RetryAfter != tc.retryAfter {
				t.Errorf("got %v and a pause of %s, want nothing and %s", got, e.RetryAfter, tc.retryAfter)
			}
		})
	}
}

func TestListReadsAnIndex(t *testing.T) {
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "entries:\n  other: [{version: 9.0.0}]\n  hello: [{version: v1.0.0}, {version: 1.1.0+b}, {version: 1.0.0}, {version: 1.2}]")
	}))
	got, err := NewClient().List(t.Context(), v1alpha1.ChartSource{Repository: server.URL, Chart: "hello"}, Credentials{})
	must(t, err)
	if want := []v1alpha1.Version{"1.1.0+b", "1.0.0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	_, err = NewClient().List(t.Context(), v1alpha1.ChartSource{Repository: server.URL, Chart: "helo"}, Credentials{})
	wantError(t, err, v1alpha1.ReasonChartNotFound, `no chart "helo"`)
}
