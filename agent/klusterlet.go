package agent

import (
	"cmp"
	"context"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	onspoke "github.com/pinion-fleet/pinion/agent/klusterlet"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// This file has what comes before a step of the reserved add-on that is OCM's klusterlet. probe.go has what comes after.

// minKlusterletInterval is the least time between two looks at a klusterlet that has no pin.
const minKlusterletInterval = 5 * time.Second

// klusterletState is a snapshot's view of the klusterlet.
type klusterletState struct {
	running *klusterlet.Running
	// refusal says why Pinion may not touch it. settings is nil if there is one.
	refusal  *policy.Refusal
	settings *klusterlet.Settings
}

// inspectKlusterlet does nothing for any other add-on. It puts the cluster's own settings under the values of the snapshot's
// order, so that from here on they count as sent by the hub, and the record keeps them with the step.
func (a *addOn) inspectKlusterlet(ctx context.Context, s *snapshot) error {
	if a.name != v1alpha1.KlusterletName {
		return nil
	}
	if s.order.Action == v1alpha1.ActionUninstall || s.order.Helm == nil {
		s.klusterlet = &klusterletState{refusal: policy.Refuse(v1alpha1.ReasonKlusterletUnsupported, "the klusterlet is only ever upgraded, from OCM's chart")}
		return nil
	}
	running, err := onspoke.Read(ctx, a.client)
	if err != nil {
		return err
	}
	k := &klusterletState{running: running, refusal: running.Refusal(s.record.Klusterlet != nil || s.installed != nil)}
	if s.klusterlet = k; k.refusal != nil {
		return nil
	}

	k.settings = s.record.Klusterlet
	if takesOver := s.takesOver(); k.settings == nil || takesOver {
		installed := klusterlet.Installation{Version: s.order.AdoptFrom}
		if s.installed != nil {
			installed.ByHelm, installed.Values = true, s.installed.Values
			if !takesOver || installed.Version == "" {
				installed.Version = s.installedVersion()
			}
		}
		k.settings = running.Derive(installed)
	}
	sent, err := values.FromRaw(s.order.Helm.Values)
	s.order.Helm.Values = values.Merge(running.Values(k.settings, s.order.Version), sent).Raw()
	return err
}

// klusterletRefused holds back every step of a klusterlet that Pinion may not manage.
func klusterletRefused(s snapshot, _ time.Time) *policy.Refusal {
	if s.klusterlet == nil {
		return nil
	}
	return s.klusterlet.refusal
}

// checkKlusterlet returns the findings that only the klusterlet has.
func (s snapshot) checkKlusterlet(plan *delivery.Plan) []v1alpha1.Finding {
	if s.klusterlet == nil || s.klusterlet.refusal != nil || plan.Unchanged {
		return nil
	}
	// The images are compared with those that run, which are the latest revision's even if that has failed.
	from := cmp.Or(s.installedVersion(), s.fromVersion())
	adopts := s.record.LastGood == nil
	if s.installedByOthers() {
		adopts = s.takesOver() && (version.Same(from, s.order.Version) || version.Same(s.klusterlet.settings.ImagesFor, s.order.Version))
	}
	return s.klusterlet.running.Check(klusterlet.Step{
		Objects: plan.Objects(), ChangedSecrets: changedSecrets(plan), From: from, To: s.order.Version,
		Adopts: adopts, FirstRevision: !plan.Upgrade, NoWayBack: !s.hasWayBack(),
	})
}

// changedSecrets names the Secrets that exist, and in which a plan would write other data.
func changedSecrets(plan *delivery.Plan) (names []string) {
	for _, w := range plan.Writes {
		name := kubeobj.RefOf(w.Object)
		if w.Live == nil || !name.IsSecret() {
			continue
		}
		live := kubeobj.SecretData(w.Live)
		written := maps.Clone(live)
		maps.Copy(written, kubeobj.SecretData(w.Object))
		if !maps.Equal(written, live) {
			names = append(names, name.String())
		}
	}
	return names
}

// takesOver reports whether a new pin finds an installation that is someone else's work, or has no Helm release.
func (s snapshot) takesOver() bool {
	return s.order.Pin.UID != s.record.Pin.UID && (s.installed == nil || s.installedByOthers())
}

// hasWayBack reports whether there is a last good revision, or one that will be adopted as such: a Check order adopts nothing.
func (s snapshot) hasWayBack() bool {
	adoptable := s.record.Step == nil && s.installedByOthers() && s.installed.Condition == delivery.Complete && !s.unhealthy
	return adoptable || (s.installed != nil && s.record.LastGood != nil)
}

// followKlusterlet keeps the Lease's description of a klusterlet that has no pin current, for pinion import, until ctx ends.
func (s *spoke) followKlusterlet(ctx context.Context, orders *orders, beat *heartbeat) {
	for {
		if orders.get(v1alpha1.KlusterletName) != nil {
			beat.setKlusterlet("")
		} else if found, err := s.findKlusterlet(ctx); err == nil {
			beat.setKlusterlet(found.String())
		} else if ctx.Err() == nil {
			log.FromContext(ctx).V(1).Info("Could not look for the klusterlet", "error", err)
		}
		if !sleep(ctx, max(beat.options.Heartbeat, minKlusterletInterval)) {
			return
		}
	}
}

func (s *spoke) findKlusterlet(ctx context.Context) (found v1alpha1.FoundKlusterlet, err error) {
	running, err := onspoke.Read(ctx, s.client)
	if err != nil {
		return found, err
	}
	if refusal := running.Refusal(false); refusal != nil {
		return v1alpha1.FoundKlusterlet{Problem: message.Cap(refusal.Message)}, nil
	}
	found = running.Found()
	if !running.HasHelmMarks() {
		return found, nil // the search for a release that does not exist covers the whole cluster
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	installed, err := s.helm.Inspect(ctx, found.Location)
	if installed != nil {
		found.Version = running.Version(installed.Version)
	}
	return found, err
}
