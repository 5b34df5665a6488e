package contents

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Installation is what is known of the software that one add-on runs on one cluster.
type Installation struct {
	Cluster, AddOn string
	// Version is the add-on's own; empty if it is not known.
	Version v1alpha1.Version
	// Contents is the best account of what runs: the cluster's, and otherwise the release's.
	v1alpha1.Contents

	// candidates are all that may run, which is none if nothing is installed.
	candidates []v1alpha1.Contents
	rewrites   []v1alpha1.ImageRewrite
	// doubt says why something else may run. The other two apply only to its appVersion, or its images.
	doubt, appVersionDoubt, imagesDoubt string
}

// Index finds what releases contain.
type Index map[releaseKey]*v1alpha1.AddOnRelease

type releaseKey struct {
	addOn   string
	version v1alpha1.Version
}

// NewIndex indexes some releases, and does not copy them.
func NewIndex(releases []v1alpha1.AddOnRelease) Index {
	index := Index{}
	for i := range releases {
		// A duplicate is not Ready, and never gets contents.
		if r := &releases[i]; r.Status.Contents != nil {
			index[releaseKey{r.Spec.AddOn, version.Canonical(r.Spec.Version)}] = r
		}
	}
	return index
}

func (x Index) of(addOn string, v v1alpha1.Version) v1alpha1.Contents {
	if r := x[releaseKey{v1alpha1.BaseAddOn(addOn), version.Canonical(v)}]; r != nil {
		return *r.Status.Contents
	}
	return v1alpha1.Contents{Incomplete: "no release that you may read records them"}
}

// Unpinned returns what is known of an add-on that runs on without a pin.
func (x Index) Unpinned(u pinstate.Unpinned) Installation {
	c := x.of(u.AddOn, u.Version)
	return Installation{
		Cluster: u.Cluster, AddOn: u.AddOn, Version: u.Version, Contents: c, candidates: []v1alpha1.Contents{c},
		doubt: "it runs unpinned, so only its version is known",
	}
}

// Pinned returns what is known of a pin's add-on.
func (x Index) Pinned(pin *v1alpha1.AddOnPin) Installation {
	status := &pin.Status
	in := Installation{Cluster: pin.Namespace, AddOn: pin.Name, Version: status.CurrentVersion}
	if status.Contents == nil {
		in.Version = cmp.Or(in.Version, pin.Spec.AdoptFrom)
	}
	if profile := pin.Spec.Profile; profile != nil {
		in.rewrites = profile.Images
	}
	released := x.of(pin.Name, in.Version)
	switch {
	case status.Contents != nil:
		in.Contents = *status.Contents
	case in.Version != "":
		in.Contents = released
		if pin.Name != v1alpha1.AgentName {
			in.imagesDoubt = "its agent has not reported its images, which may differ from the release's. Upgrade the agent"
		}
	}
	if status.Contents != nil || in.Version != "" {
		in.candidates = append(in.candidates, in.Contents)
		in.appVersionDoubt = replacedImage(pin, released)
	}

	// What a step replaces, and what it brings, may both run until it has succeeded or been rolled back.
	unfinished := pinstate.Running(pin) || pinstate.EarlierStep(pin) != nil
	recovered := status.Recovery != nil && status.Recovery.State == v1alpha1.StateSucceeded
	if unfinished || in.Mixed || (status.State == v1alpha1.StateFailed && !recovered) || lastStepFailed(status.History) {
		in.doubt = "its last step did not succeed, and may have left some of each version"
		if unfinished {
			in.doubt = "a step is changing it"
		}
		if in.Version != "" {
			in.candidates = append(in.candidates, released)
		}
		if unfinished && pinstate.Started(pin) {
			step := cmp.Or(status.Step, &v1alpha1.Step{ToVersion: status.DesiredVersion})
			in.candidates = append(in.candidates, x.of(pin.Name, step.ToVersion))
		}
	}
	switch {
	case pin.Unreachable():
		in.doubt = "its agent is silent, so it may have changed since the last report"
	case len(in.candidates) == 0 && v1alpha1.Restored(pin):
		in.doubt = "its pin is from a backup, and does not say what runs"
	case pinstate.HasDrifted(pin):
		in.doubt = "it has drifted, so its workloads may have other images than its manifests"
	}
	return in
}

// lastStepFailed reports whether the last request that started has failed and was not rolled back, whatever waits after it.
func lastStepFailed(history []v1alpha1.HistoryEntry) bool {
	i := slices.IndexFunc(history, func(e v1alpha1.HistoryEntry) bool { return e.StartedAt != nil })
	return i >= 0 && history[i].State == v1alpha1.StateFailed && (history[i].Recovery == nil || history[i].Recovery.State != v1alpha1.StateSucceeded)
}

// replacedImage says why a pin's appVersion may not be that of the software which it runs, or returns "".
func replacedImage(pin *v1alpha1.AddOnPin, released v1alpha1.Contents) string {
	seen, spec := pin.Status.Contents, &pin.Spec
	hasSettings := spec.Values != nil || len(spec.ValuesFrom)+len(spec.Patches) > 0 || spec.Profile != nil
	if seen == nil || seen.Incomplete != "" || released.Incomplete != "" {
		tagged := seen != nil && slices.ContainsFunc(seen.Images, func(text string) bool {
			image, _ := patch.ParseImage(text)
			return version.Same(v1alpha1.Version(image.Tag), v1alpha1.Version(seen.AppVersion))
		})
		if hasSettings && !tagged {
			return "its settings may replace an image, and not all of its images are known"
		}
		return ""
	}
	// A mirror changes neither the last element of a name nor its tag.
	builds := map[string][]patch.Image{}
	for _, text := range released.Images {
		image, _ := patch.ParseImage(text)
		builds[path.Base(image.Name)] = append(builds[path.Base(image.Name)], image)
	}
	unseen, foreign := maps.Clone(builds), ""
	for _, text := range seen.Images {
		image, _ := patch.ParseImage(text)
		known := builds[path.Base(image.Name)]
		delete(unseen, path.Base(image.Name))
		if len(known) == 0 {
			foreign = text
		}
		same := func(other patch.Image) bool {
			return other.Tag == image.Tag && (other.Digest == image.Digest || image.Digest == "")
		}
		if len(known) > 0 && !slices.ContainsFunc(known, same) {
			return text + " is not the image that its release has, so its appVersion does not tell"
		}
	}
	if foreign != "" && len(unseen) > 0 {
		return foreign + " may stand in for an image of its release, so its appVersion does not tell"
	}
	return ""
}
