package gitops

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Errand is what a rollout wants of its repository. The zero value only reads it.
type Errand struct {
	// Changes make one commit. One whose pin is no longer at From is passed over.
	Changes []manifest.Change
	// Title and Text are the commit's message. Title and Body are the pull request's.
	Title, Text, Body string
	// Head is the branch of a pull request, which is looked up, and opened if there
	// are changes and it never was. If Head is empty, changes go straight to the branch.
	Head string
	// Close closes that pull request, if it is open.
	Close bool
}

// Writes reports whether the errand may change anything.
func (e Errand) Writes() bool { return len(e.Changes) > 0 || e.Close }

// Report is what the errands so far have found. It is never changed, only replaced.
type Report struct {
	// Pins are those on the branch; nil until it has been read. They were read
	// after PullRequests, and so include whatever was merged.
	Pins map[manifest.Key]manifest.Pin
	// Unread names the files that may hold more pins.
	Unread []string
	// PullRequests has an entry for each head that was looked up, which is nil if there is none.
	PullRequests map[string]*v1alpha1.PullRequest
	// LastCommit is the latest that an errand pushed to the branch.
	LastCommit string
	// Problem is why the last errand failed, if it did.
	Problem *policy.Refusal
	// Writing is true while an errand that writes is under way.
	Writing bool
}
