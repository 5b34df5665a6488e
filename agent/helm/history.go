package helm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/contents"
	"github.com/pinion-fleet/pinion/internal/version"
)

// keptRevisions is how many revisions stay, beside the last good one. Helm
// decodes all of them several times in each step.
const keptRevisions = 5

// The labels of the Secrets in which Helm stores revisions. Its driver does not export them.
const (
	ownerLabel, helmOwner = "owner", "helm"
	nameLabel             = "name"
	versionLabel          = "version"
	statusLabel           = "status"
)

var errNoRevision = driver.ErrReleaseNotFound

// storedRevision is a stored revision, as its Secret's labels describe it.
type storedRevision struct {
	// namespace is the release's own, unless Flux has stored it: see moveToOwnNamespace.
	namespace, secret, release string
	// movingFrom is that other namespace, on one revision of a move that has not ended.
	movingFrom string
	number     int
	status     common.Status
}

// history is a release's revisions, oldest first.
type history []storedRevision

// everDeployed reports whether the release was ever whole since it was last
// uninstalled. Until it was, every attempt is an install and runs those hooks.
func (h history) everDeployed() bool {
	for _, e := range slices.Backward(h) {
		switch e.status {
		case common.StatusDeployed, common.StatusSuperseded:
			return true
		case common.StatusUninstalled:
			return false
		}
	}
	return false
}

// sinceDeployed returns the revisions whose objects may be on the cluster: the last deployed one, and those after it.
func (h history) sinceDeployed() history {
	for i, e := range slices.Backward(h) {
		switch e.status {
		case common.StatusDeployed:
			return h[i:]
		case common.StatusUninstalled:
			return h[i+1:]
		}
	}
	return h
}

// releaseLabels selects the Secrets in which Helm stores the releases of a name.
func releaseLabels(name string) client.MatchingLabels {
	return client.MatchingLabels{ownerLabel: helmOwner, nameLabel: name}
}

// history lists a release's revisions. If its own namespace has none, that takes a search of the whole cluster.
func (d *Delivery) history(ctx context.Context, at v1alpha1.Location) (history, error) {
	h, err := d.listRevisions(ctx, client.InNamespace(at.Namespace), releaseLabels(at.ReleaseName))
	if err == nil && len(h) == 0 {
		return d.storedElsewhere(ctx, at)
	}
	return h, err
}

// historyFor is history for a step. It does not repeat a search that Inspect has just made in vain.
func (d *Delivery) historyFor(ctx context.Context, step delivery.Step) (history, error) {
	if step.NotInstalled {
		return d.listRevisions(ctx, client.InNamespace(step.At.Namespace), releaseLabels(step.At.ReleaseName))
	}
	return d.history(ctx, step.At)
}

// listRevisions returns the revisions in some of Helm's Secrets, by number.
func (d *Delivery) listRevisions(ctx context.Context, which ...client.ListOption) (history, error) {
	var secrets metav1.PartialObjectMetadataList
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	if err := d.client.List(ctx, &secrets, which...); err != nil {
		return nil, fmt.Errorf("list Helm's revisions: %w", err)
	}
	var h history
	for _, secret := range secrets.Items {
		if number, err := strconv.Atoi(secret.Labels[versionLabel]); err == nil {
			h = append(h, storedRevision{
				namespace: secret.Namespace, secret: secret.Name, release: secret.Labels[nameLabel],
				movingFrom: secret.Annotations[movingAnnotation], number: number, status: common.Status(secret.Labels[statusLabel]),
			})
		}
	}
	slices.SortFunc(h, func(a, b storedRevision) int { return cmp.Compare(a.number, b.number) })
	return h, nil
}

func (d *Delivery) storage(namespace string) *storage.Storage {
	return storage.Init(driver.NewSecrets(d.clientset.CoreV1().Secrets(namespace)))
}

func (d *Delivery) readRevision(e storedRevision) (*releasev1.Release, error) {
	stored, err := d.storage(e.namespace).Get(e.release, e.number)
	if err != nil {
		return nil, fmt.Errorf("read revision %d of the Helm release %s/%s: %w", e.number, e.namespace, e.release, err)
	}
	release, ok := stored.(*releasev1.Release)
	if !ok || release.Info == nil || release.Chart == nil || release.Chart.Metadata == nil {
		return nil, fmt.Errorf("revision %d of the Helm release %s/%s is not in a format that this agent knows", e.number, e.namespace, e.release)
	}
	return release, nil
}

func (d *Delivery) revisionNumbered(h history, number int) (*releasev1.Release, error) {
	if at := slices.IndexFunc(h, func(e storedRevision) bool { return e.number == number }); at >= 0 {
		return d.readRevision(h[at])
	}
	return nil, errNoRevision
}

// latest reads the last revision of a history, or returns nil if there is none.
func (d *Delivery) latest(h history) (*releasev1.Release, error) {
	if len(h) == 0 {
		return nil, nil
	}
	return d.readRevision(h[len(h)-1])
}

// Inspect describes the release's latest revision.
func (d *Delivery) Inspect(ctx context.Context, at v1alpha1.Location) (*delivery.Installed, error) {
	h, err := d.history(ctx, at)
	if err != nil {
		return nil, err
	}
	last, err := d.latest(h)
	if err != nil || last == nil || last.Info.Status == common.StatusUninstalled {
		return nil, err
	}
	installed := &delivery.Installed{Revision: revisionOf(last), Since: last.Info.LastDeployed, Values: last.Config, Patches: patchesIn(last), Condition: delivery.Failed}
	// A chart's version need not be exact; the pin's adoptFrom then says what it is.
	installed.Version, _ = version.Parse(chartVersion(last))
	switch {
	case last.Info.Status == common.StatusDeployed:
		installed.Condition = delivery.Complete
	case unfinished(last):
		installed.Condition = delivery.Busy
	}
	installed.Manifest, installed.Contents = last.Manifest, contentsOf(last)
	installed.Contents.Mixed = installed.Condition != delivery.Complete
	if installed.Objects, err = d.placedRefsIn(last.Manifest, at.Namespace); err != nil {
		return nil, err
	}
	installed.Hooks, err = d.lastingHooks(last)
	return installed, err
}

// contentsOf returns a revision's appVersion, and the images of its objects and its hooks.
func contentsOf(release *releasev1.Release) *v1alpha1.Contents {
	manifests := []string{release.Manifest}
	for _, hook := range release.Hooks {
		manifests = append(manifests, hook.Manifest)
	}
	return contents.OfManifests(release.Chart.Metadata.AppVersion, manifests...)
}

func unfinished(release *releasev1.Release) bool {
	return release.Info.Status.IsPending() || release.Info.Status == common.StatusUninstalling
}

// revisionOf adds the time to the number, because numbers start again when a
// release is uninstalled and installed by hand.
func revisionOf(release *releasev1.Release) delivery.Revision {
	return delivery.Revision(fmt.Sprintf("%d@%d", release.Version, release.Info.LastDeployed.UnixMilli()))
}

// numberOf returns 0 for an empty revision.
func numberOf(revision delivery.Revision) int {
	text, _, _ := strings.Cut(string(revision), "@")
	number, _ := strconv.Atoi(text)
	return number
}

// failUnfinished marks the last revision as failed if it is unfinished, since Helm refuses to
// follow such a one. The agent lets a step start only when nobody can still be working on it.
func (s *session) failUnfinished() error {
	if s.last == nil || !unfinished(s.last) {
		return nil
	}
	s.last.SetStatus(common.StatusFailed, "Interrupted")
	if err := s.delivery.storage(s.step.At.Namespace).Update(s.last); err != nil {
		return fmt.Errorf("close the interrupted revision of the Helm release %s: %w", s.step.At, err)
	}
	s.history[len(s.history)-1].status = common.StatusFailed
	return nil
}

func (d *Delivery) prune(ctx context.Context, at v1alpha1.Location, h history, lastGood int) error {
	old := slices.Clone(h[:max(len(h)-keptRevisions, 0)])
	return d.deleteRevisions(ctx, at, slices.DeleteFunc(old, func(e storedRevision) bool { return e.number == lastGood || e.status == common.StatusDeployed }))
}

// deleteRevisions deletes stored revisions, the oldest first.
func (d *Delivery) deleteRevisions(ctx context.Context, at v1alpha1.Location, revisions history) error {
	for _, e := range revisions {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.namespace, Name: e.secret}}
		if err := d.client.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete revision %d of the Helm release %s: %w", e.number, at, err)
		}
	}
	return nil
}

// Follow watches the Secrets in which Helm stores a release.
func (*Delivery) Follow(ctx context.Context, monitor *health.Monitor, at v1alpha1.Location, changed chan<- struct{}) delivery.Marks {
	return health.Follow(ctx, monitor, health.Selection{
		Object: kubeobj.CoreRef(kubeobj.SecretKind, at.Namespace, ""),
		Labels: labels.FormatLabels(releaseLabels(at.ReleaseName)), MetadataOnly: true,
	}, metav1.Object.GetResourceVersion, changed).Read
}
