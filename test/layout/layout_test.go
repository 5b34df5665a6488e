package layout

import (
	"os"
	"testing"
)

const root = "../.."

// pinion is what the tree must keep to. A new package under internal/ goes in pure or in impure.
var pinion = rules{
	hub:   []string{"hub", "webhook", "cmd/pinion-hub"},
	agent: []string{"agent", "cmd/pinion-agent"},

	pure: []string{
		"internal/attempt",
		"internal/buildinfo",
		"internal/calendar",
		"internal/conditions",
		"internal/describe",
		"internal/finding",
		"internal/gitops",
		"internal/gitops/giturl",
		"internal/gitops/manifest",
		"internal/instant",
		"internal/loopback",
		"internal/message",
		"internal/ocmconfig",
		"internal/policy",
		"internal/request",
		"internal/selector",
		"internal/values",
		"internal/version",
	},
	impure: []string{
		"internal/chart",       // reads and writes files
		"internal/healthcheck", // its CEL library comes with the API server's code
		"internal/image",       // writes archives
		"internal/limittest",   // starts processes
		"internal/process",     // finds a kubeconfig
		"internal/pullsecret",  // reads Secrets
		"internal/registry",    // pulls and pushes
		"internal/validate",    // runs the API server's validators, and the webhooks
	},

	shells: map[string][]string{
		"hub/autoupgrade":    {"controller.go", "refusals.go"},
		"hub/catalog":        {"controller.go"},
		"hub/dashboard/view": nil,
		"hub/discovery":      {"controller.go", "reports.go"},
		"hub/pin":            {"controller.go", "drafts.go", "preview.go"},
		"hub/rollout":        {"controller.go", "gather.go", "outlook.go", "placements.go", "write.go"},
	},
	decisions: []string{
		"agent/decide.go",
		"agent/health/judge.go",
		"agent/safety/checks.go",
		"agent/transitions.go",
		"hub/agentaddon/decide.go",
		"hub/agentaddon/gates.go",
		"hub/certs/ring.go",
		"hub/notify/outbox.go",
		"hub/notify/pace.go",
		"hub/ocmaddon/mirror.go",
	},
}

func TestTheTreeKeepsItsLayout(t *testing.T) {
	source, err := read(os.DirFS(root))
	if err != nil {
		t.Fatal(err)
	}
	if err := source.addLibraries(t.Context(), root, pinion.pure); err != nil {
		t.Fatal(err)
	}
	for _, breach := range pinion.check(source) {
		t.Error(breach)
	}
}
