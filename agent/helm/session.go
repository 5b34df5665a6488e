package helm

import (
	"context"
	"errors"
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// operation is the Helm action that a session runs, or plans.
type operation int

const (
	// tidying runs none. It deletes what earlier revisions have left.
	tidying operation = iota
	installing
	upgrading
	rollingBack
	uninstalling
	runningTests
)

// session is one Helm action on one release. It holds the step's context
// because Helm's interfaces take none.
type session struct {
	ctx      context.Context
	delivery *Delivery
	step     delivery.Step
	// version is the one being applied; empty when deleting.
	version v1alpha1.Version

	history history
	// last is nil if there is no release.
	last *releasev1.Release
	// clientSide is true if Helm patches objects, as Helm 3 did, and does not apply them.
	clientSide bool

	operation operation

	// next are the objects that the action applies, with those of its hooks.
	next []*unstructured.Unstructured
	// bundled are the objects in the crds folders of the chart that was last unpacked.
	bundled     []*unstructured.Unstructured
	bundledRefs sets.Set[kubeobj.Ref]
	// patched is the session's second rendering of a chart that has patches or image rewrites. It takes
	// the place of Helm's own until Helm stores the revision, and is nil otherwise.
	patched *rendered
	// numbers is how the chart is given its numbers, once render has found that out.
	numbers numbers
	// past is nil until pastConsumers has read it, and earlier until earlierForms has.
	past    []storage.Consumer
	earlier map[kubeobj.Ref][]*unstructured.Unstructured
	// converted are the objects that a stored manifest has at a version which is not served.
	converted sets.Set[kubeobj.Ref]
	// keys and undoForms are where the action departs from the chart's manifests.
	keys      keptKeys
	undoForms objectSet
	// spared holds the objects that Helm asked to delete and that stay.
	spared map[kubeobj.Ref]bool

	// held has the chart's form of each held workload, and heldJobs each Job's time to live.
	held     objectSet
	heldJobs map[*unstructured.Unstructured]int64
	// postHooks counts those that have yet to run, and awaitAfterHooks are the objects that wait for them.
	postHooks       int
	awaitAfterHooks []kubeobj.Ref

	cluster restClientGetter
	// wroteCRDs is true if the cluster's kinds may have changed since they were looked up.
	wroteCRDs  bool
	helmClient *kube.Client
	config     *action.Configuration
	// testLog is the end of the log of the test that has failed.
	testLog string
	// stopCause is why the waiter ended the action. Helm does not always pass it on.
	stopCause error
}

// begin opens a session that may change the release.
func (d *Delivery) begin(ctx context.Context, step delivery.Step, version v1alpha1.Version) (*session, error) {
	h, err := d.moveToOwnNamespace(ctx, step)
	if err != nil {
		return nil, err
	}
	s, err := d.open(ctx, step, version, h)
	if err != nil {
		return nil, err
	}
	return s, s.failUnfinished()
}

// preview opens a session that only renders the step's order, and changes nothing.
func (d *Delivery) preview(ctx context.Context, step delivery.Step) (*session, error) {
	h, err := d.historyFor(ctx, step)
	if err != nil {
		return nil, err
	}
	s, err := d.open(ctx, step, step.Order.Version, h)
	if err != nil {
		return nil, err
	}
	s.chooseInstallOrUpgrade()
	return s, nil
}

func (d *Delivery) open(ctx context.Context, step delivery.Step, version v1alpha1.Version, h history) (*session, error) {
	last, err := d.latest(h)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(d.clientset.Discovery())
	s := &session{
		ctx: ctx, delivery: d, step: step, version: version, history: h, last: last,
		spared: map[kubeobj.Ref]bool{}, converted: sets.New[kubeobj.Ref](), held: objectSet{}, heldJobs: map[*unstructured.Unstructured]int64{},
		cluster: restClientGetter{config: d.config, discovery: cached, mapper: restmapper.NewDeferredDiscoveryRESTMapper(cached)},
	}
	s.helmClient = kube.New(s.cluster)
	s.helmClient.Namespace = step.At.Namespace
	s.config = action.NewConfiguration()
	s.config.RESTClientGetter, s.config.Releases = s.cluster, d.storage(step.At.Namespace)
	s.config.Releases.Driver = amendingDriver{Driver: s.config.Releases.Driver, session: s}
	s.config.KubeClient = kubeClient{Interface: s.helmClient, session: s}
	s.config.CustomTemplateFuncs = numberFuncs
	s.config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	return s, nil
}

// resetDiscovery has the cluster's kinds looked up again.
func (s *session) resetDiscovery() {
	s.cluster.mapper.Reset()
	s.wroteCRDs = false
}

func (s *session) options() v1alpha1.HelmOptions {
	if s.step.Order.Site().Delivery != v1alpha1.DeliveryHelm {
		return v1alpha1.HelmOptions{}
	}
	return s.step.Order.Helm.HelmOptions
}

// finish takes the result of an install, upgrade or rollback. Helm can leave a revision pending
// either way: after a failed rollback hook, or a lost final write.
func (s *session) finish(err error) error {
	ctx := context.WithoutCancel(s.ctx)
	s.releaseJobs(func(kubeobj.Ref) bool { return true })
	if err != nil {
		_, _ = s.delivery.begin(ctx, s.step, s.version) // this closes a pending revision, and if it cannot, the next session does
		return s.classify(err)
	}
	h, err := s.delivery.history(ctx, s.step.At)
	if err == nil && (len(h) == 0 || h[len(h)-1].status != common.StatusDeployed) {
		err = errors.New("helm could not record the new revision")
	}
	if err != nil {
		return err
	}
	return s.unkeepReused()
}

// classify turns one of Helm's errors into a Failure, unless it is transient.
func (s *session) classify(err error) error {
	switch {
	case err == nil:
		return nil
	case s.stopCause != nil:
		return s.stopCause
	case s.ctx.Err() != nil || kubeobj.IsTransient(err):
		return err
	case strings.Contains(err.Error(), "strict decoding error"):
		return delivery.Fail(v1alpha1.ReasonApplyFailed, "%v. Mend the chart or the values, or waive %s to have such fields dropped", err, v1alpha1.CheckDryRunRefused)
	default:
		return delivery.Fail(v1alpha1.ReasonApplyFailed, "%v", err)
	}
}

// restClientGetter gives Helm the agent's connection, and one discovery for a whole action.
type restClientGetter struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.ResettableRESTMapper
}

func (c restClientGetter) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(c.config), nil }

func (c restClientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return c.discovery, nil
}

func (c restClientGetter) ToRESTMapper() (meta.RESTMapper, error) { return c.mapper, nil }

func (restClientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(*clientcmdapi.NewConfig(), nil)
}
