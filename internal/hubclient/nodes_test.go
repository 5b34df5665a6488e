package hubclient

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestNodesAreAskedForPageByPageAndNoOrderIsLeft(t *testing.T) {
	page := func(more bool, names ...string) v1alpha1.AddOnOrderStatus {
		nodes := &v1alpha1.NodePage{More: more}
		for _, name := range names {
			nodes.Items = append(nodes.Items, v1alpha1.NodeReport{Name: name})
		}
		return v1alpha1.AddOnOrderStatus{Checked: &v1alpha1.Checked{Nodes: nodes}}
	}
	refusal := func(reason v1alpha1.Reason, text string) v1alpha1.AddOnOrderStatus {
		return v1alpha1.AddOnOrderStatus{Waiting: &v1alpha1.Waiting{Reason: reason, Message: text}}
	}
	// answers are the agent's, by the node that a query comes after.
	type answers map[string]v1alpha1.AddOnOrderStatus
	for name, test := range map[string]struct {
		answers     answers
		nodes, fail string
	}{
		"three pages":           {answers: answers{"": page(true, "a", "b"), "b": page(true, "c"), "c": page(false, "d")}, nodes: "abcd"},
		"the rest were deleted": {answers: answers{"": page(true, "a"), "a": page(false)}, nodes: "a"},
		"the same page twice":   {answers: answers{"": page(true, "a"), "a": page(true, "a")}, fail: "gave the same nodes twice"},
		"an old agent":          {answers: answers{"": refusal(v1alpha1.ReasonAgentTooOld, "this step")}, fail: "too old to list them: upgrade pinion-agent there"},
		"a later page fails":    {answers: answers{"": page(true, "a"), "a": refusal("Other", "list nodes")}, fail: "asking edge-1 for its nodes: list nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				mu    sync.Mutex
				order *v1alpha1.AddOnOrder
			)
			hub := serve(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				answer := order
				switch r.Method {
				case http.MethodPost:
					if err := json.NewDecoder(r.Body).Decode(&answer); err != nil || order != nil {
						t.Errorf("creating an order beside %v: %v", order, err)
					}
					order = answer
				case http.MethodGet:
					order.Status = test.answers[order.Spec.ListNodes.After]
				case http.MethodDelete:
					order = nil
				}
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(answer)
			})
			nodes, err := hub.Nodes(t.Context(), "edge-1")
			names := ""
			for _, n := range nodes {
				names += n.Name
			}
			if text := fmt.Sprint(err); names != test.nodes || (err == nil) != (test.fail == "") || !strings.Contains(text, test.fail) {
				t.Errorf("got %q and %q", names, text)
			}
			mu.Lock()
			defer mu.Unlock()
			if order != nil {
				t.Errorf("%s is left on the hub", order.Name)
			}
		})
	}
}
