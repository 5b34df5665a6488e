package v1alpha1

// Reasons for which a request waits for another add-on that is on its way.
const (
	ReasonWaitingForRequirement Reason = "WaitingForRequirement"
	ReasonWaitingForDependant   Reason = "WaitingForDependant"
)
