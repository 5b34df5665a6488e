package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/pinion-fleet/pinion/internal/dashboard/view"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

func TestAFleetWithTheLongestNamesFailsWithLongErrors(t *testing.T) {
	const clusters = 5000
	s := troubledFleet(1, 1, 1, strings.Repeat("é", 2048))
	model := s.store.pins[firstCluster][0]
	s.store.note(toolscache.DeletedFinalStateUnknown{Obj: model}, false)
	var name string
	for i := range clusters {
		pin := model.DeepCopy()
		name = fmt.Sprintf("%063d", i)
		pin.Namespace, pin.Status.Message = name, name+pin.Status.Message
		s.store.note(pin, true)
	}

	for _, page := range []string{"/", clusterPath(name), pinPath(name, "addon-0"), "/addons/addon-0", "/rollouts", "/rollouts/spring"} {
		for _, format := range []string{"", "?format=json"} {
			if response := fetch(t, s, page+format); response.Code != http.StatusOK || response.Body.Len() > 300_000 {
				t.Errorf("%s answered %d, with %d bytes", page+format, response.Code, response.Body.Len())
			}
		}
	}
	var got view.Overview
	if err := json.Unmarshal(fetch(t, s, "/?format=json").Body.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.States, []view.StateCount{{State: pinstate.Failed, Pins: clusters}}) || len(got.Matrix.Rows) != view.PageSize {
		t.Errorf("it counts %v, in %d rows", got.States, len(got.Matrix.Rows))
	}
	if where := got.Attention.Items[0].Clusters; where.Total != clusters || len(where.Items) != 5 {
		t.Errorf("the first trouble is on %d clusters, and names %d", where.Total, len(where.Items))
	}
}
