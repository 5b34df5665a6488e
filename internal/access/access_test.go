package access_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/internal/access"
)

func TestAnOutageIsNotBlamedOnTheToken(t *testing.T) {
	t.Parallel()
	verdict := func(status string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": %s}`, status)
		}
	}
	for name, c := range map[string]struct {
		apiServer http.HandlerFunc
		want      int
	}{
		"refused":              {verdict(`{}`), http.StatusUnauthorized},
		"refused with a cause": {verdict(`{"error": "token has expired"}`), http.StatusUnauthorized},
		"unavailable":          {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }, http.StatusBadGateway},
		"failing":              {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, http.StatusBadGateway},
		"hanging up":           {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, http.StatusBadGateway},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			apiServer := httptest.NewServer(c.apiServer)
			defer apiServer.Close()
			delegate, err := access.New(&rest.Config{Host: apiServer.URL})
			if err != nil {
				t.Fatal(err)
			}
			const token = "a-secret"
			request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			request.Header.Set("Authorization", "Bearer "+token)
			delegate.Guard(http.NotFoundHandler()).ServeHTTP(response, request)
			if response.Code != c.want || strings.Contains(response.Body.String(), token) {
				t.Errorf("got %d %q, want %d without the token", response.Code, response.Body, c.want)
			}
		})
	}
}
