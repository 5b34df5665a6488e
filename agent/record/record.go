// Package record is the agent's memory on its cluster: one Secret for each
// add-on, written before anything is changed. With it the agent finishes its
// work after a crash and without the hub, and knows a restored pin from a new edit.
//
// The JSON form is a stored format: later agents must read it whole.
package record

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/attempt"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
)

// Record is what the agent knows about one add-on. The zero value knows nothing.
type Record struct {
	// Pin made the last request that started.
	Pin v1alpha1.PinIdentity `json:"pin,omitzero"`
	// Diverged is the request that waits for a person's confirmation, if any.
	Diverged *Request `json:"diverged,omitempty"`

	// Site is where the add-on is, or was last looked for.
	Site v1alpha1.Site `json:"site,omitzero"`
	// Revision is the last that the agent made or took over. Any other is someone else's work.
	Revision delivery.Revision `json:"revision,omitempty"`
	// LastGood is the last revision seen fully running.
	LastGood *Good `json:"lastGood,omitempty"`

	// Found is the version that a step would start from, if that is not the last good one.
	Found v1alpha1.Version `json:"found,omitempty"`

	// Step is the unfinished attempt or recovery, if any. Its report is Attempts[0].
	Step *Step `json:"step,omitempty"`
	// Attempts are the last two that started, newest first.
	Attempts attempt.History `json:"attempts,omitempty"`

	// SecretPaths says, by the hash of a revision's values, which of them the hub did not send.
	SecretPaths map[string][]string `json:"secretPaths,omitempty"`

	// Protected are the objects of any version so far that must never be deleted.
	Protected []kubeobj.Ref `json:"protected,omitempty"`
	// Kept are those of them that exist and that the installed version lacks.
	Kept []kubeobj.Ref `json:"kept,omitempty"`
	// Klusterlet has the settings with which that add-on was adopted. It is nil for any other.
	Klusterlet *klusterlet.Settings `json:"klusterlet,omitempty"`
}

// Request identifies one attempt of one pin.
type Request struct {
	Pin     types.UID          `json:"pin"`
	Attempt v1alpha1.AttemptID `json:"attempt"`
}

// Good is a revision that was seen fully running.
type Good struct {
	Revision delivery.Revision `json:"revision"`
	Version  v1alpha1.Version  `json:"version"`
	// Digest is empty for an adopted revision.
	Digest v1alpha1.Digest `json:"digest,omitempty"`
	// ValuesHash stands for the complete values, those from Secrets included.
	ValuesHash string `json:"valuesHash"`
	// ExactHash is there too if those have a number that Helm's storage rounds.
	ExactHash string `json:"exactHash,omitempty"`
	// PatchesHash stands for its patches and image rewrites. It is empty if it has none. It is stored after the digest: see patchesMark.
	PatchesHash string `json:"-"`
	// Bundled are its CRDs that are not among the revision's own objects.
	Bundled []kubeobj.Ref `json:"bundled,omitempty"`
}

// Step is work that has started.
type Step struct {
	Order v1alpha1.AddOnOrderSpec `json:"order"`
	// Base is the revision from which the step began, if any.
	Base delivery.Revision `json:"base,omitempty"`
	// Adopting is true if that revision was someone else's work.
	Adopting bool `json:"adopting,omitempty"`
	// Repair applies the order even if it is installed already.
	Repair bool `json:"repair,omitempty"`
	attempt.Clock
	// Baseline is what served before the step, if that applies something new.
	Baseline health.Baseline `json:"baseline,omitempty"`
	// Tested is the revision whose tests have passed during this step, if any.
	Tested delivery.Revision `json:"tested,omitempty"`
	// Bundled are the CRDs that the step applies beside the revision's own objects.
	Bundled []kubeobj.Ref `json:"bundled,omitempty"`
}

// Clone returns a copy that shares nothing that is ever changed in place.
func (r Record) Clone() Record {
	if r.Step != nil {
		r.Step = new(*r.Step)
	}
	r.Attempts = slices.Clone(r.Attempts)
	for i := range r.Attempts {
		r.Attempts[i] = *r.Attempts[i].DeepCopy()
	}
	r.Protected = slices.Clone(r.Protected)
	return r
}

// LastGoodRevision returns the last revision seen fully running, if there is one.
func (r Record) LastGoodRevision() delivery.Revision { return ptr.Deref(r.LastGood, Good{}).Revision }

// CurrentVersion returns the last good version, if there is one.
func (r Record) CurrentVersion() v1alpha1.Version { return ptr.Deref(r.LastGood, Good{}).Version }

// Protect remembers those of the objects whose kind is never deleted.
func (r *Record) Protect(objects []kubeobj.Ref) {
	r.Keep(slices.DeleteFunc(slices.Clone(objects), func(o kubeobj.Ref) bool { return !o.Protected() }))
}

// Keep remembers that the objects must never be deleted, whatever their kind.
func (r *Record) Keep(objects []kubeobj.Ref) {
	for _, o := range objects {
		if !slices.Contains(r.Protected, o) {
			r.Protected = append(r.Protected, o)
		}
	}
}
