package v1alpha1

// Verification is what a step must pass on its cluster, beyond being ready, before it succeeds.
type Verification struct {
	// helmTest runs the chart's tests, as helm test does, once the workloads are ready.
	// A chart that renders no test fails.
	// +optional
	HelmTest bool `json:"helmTest,omitempty"`

	// metrics must have been within their limits while the workloads stayed ready. The agent asks for them.
	// +optional
	Metrics Metrics `json:"metrics,omitempty"`
}

// Empty reports whether there is nothing to pass.
func (v Verification) Empty() bool { return !v.HelmTest && len(v.Metrics) == 0 }

// Reasons that a chart's tests give.
const (
	ReasonTesting    Reason = "Testing"
	ReasonTestFailed Reason = "TestFailed"
)
