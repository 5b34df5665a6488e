package promquery

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/metric"
)

// oneSecret has a Secret of any name.
type oneSecret struct {
	client.Reader
	data map[string][]byte
}

func (s oneSecret) Get(_ context.Context, _ client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	o.(*corev1.Secret).Data = s.data
	return nil
}

func TestAServerThatMisbehavesGivesNoValueAndSaysWhy(t *testing.T) {
	const token = "a-secret-token"
	for want, handle := range map[string]http.HandlerFunc{
		"did not answer": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client has gone
			<-r.Context().Done()
		},
		"401": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		},
		"307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"check the address": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		"too many series":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxAnswerBytes+1)) },
		"may be partial: Bearer? true, shop": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"status": "success", "warnings": ["Bearer? %t, %s"], "data": {"resultType": "matrix", "result": []}}`,
				r.Header.Get("Authorization") == "Bearer "+token, r.Header.Get("X-Scope-OrgID"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewTLSServer(handle)
			defer server.Close()
			secret := oneSecret{data: map[string][]byte{
				"token": []byte(token + "\n"), "tenant": []byte("shop"), "ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			}}
			patience := Timeout
			if want == "did not answer" {
				patience = time.Second
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			m := &v1alpha1.Metric{Address: server.URL, SecretRef: &v1alpha1.SecretReference{Name: "login"}}
			readings, answered := (&Client{Secrets: secret}).Read(ctx, m, "up", Span{End: time.Now()})
			if problem := readings[0].Problem; answered || !strings.Contains(problem, want) || strings.Contains(problem, token) {
				t.Errorf("got %q", problem)
			}
		})
	}
}

func TestMissingStepsAreAGapEvenBeforeAGoodEnd(t *testing.T) {
	end := time.Date(2027, 1, 1, 1, 0, 0, 0, time.UTC)
	times := rangeOf(Span{Start: end.Add(-time.Hour), End: end, Step: time.Minute})
	series := model.Matrix{{Values: []model.SamplePair{{Timestamp: model.TimeFromUnix(times.Start.Unix())}, {Timestamp: model.TimeFromUnix(end.Unix())}}}}
	if track := (metric.Track{}).With(&v1alpha1.Metric{}, readingsOf(series, times, end)); track.LongestGap.Length != 58*time.Minute || track.Latest.Problem != "" {
		t.Errorf("the track is %+v", track)
	}
}
