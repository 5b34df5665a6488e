package observer

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// CheckReach asks the hub, with one agent's credentials, for what belongs to another
// cluster or to the fleet. Its writes are dry runs. A hub that does not answer
// proves nothing, and is no error.
func (o *Observer) CheckReach(ctx context.Context, agent *rest.Config, cluster, other string) error {
	client, err := rest.HTTPClientFor(agent)
	if err != nil {
		return fmt.Errorf("use the credentials of %s: %w", cluster, err)
	}
	group := "/apis/" + v1alpha1.GroupVersion.String()
	theirs := "/namespaces/" + other
	for _, try := range []struct{ method, path string }{
		{http.MethodGet, group + "/addonorders"},
		{http.MethodGet, group + theirs + "/addonorders"},
		{http.MethodGet, group + theirs + "/addonpins"},
		{http.MethodGet, "/api/v1" + theirs + "/secrets"},
		{http.MethodPut, group + theirs + "/addonorders/" + v1alpha1.AgentName + "/status?dryRun=All"},
		{http.MethodPatch, "/apis/coordination.k8s.io/v1" + theirs + "/leases/" + v1alpha1.AgentName + "?dryRun=All"},
		{http.MethodPost, group + "/addonrollouts?dryRun=All"},
	} {
		request, err := http.NewRequestWithContext(ctx, try.method, agent.Host+try.path, strings.NewReader(""))
		if err != nil {
			return err
		}
		if response, err := client.Do(request); err == nil {
			_ = response.Body.Close()
			o.seeAnswer(cluster, try.method+" "+try.path, response.StatusCode)
		}
	}
	return nil
}

// seeAnswer takes a complaint about the request's content as leave to make it: authorization comes first.
func (o *Observer) seeAnswer(cluster, request string, code int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case code == http.StatusForbidden:
		o.sights[Refusals]++
	case code != http.StatusUnauthorized && code != http.StatusTooManyRequests && code < http.StatusInternalServerError:
		o.violate(ClusterSpeaksAlone, cluster, "its agent may %s", request)
	}
}
