package klusterlet

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1apply "k8s.io/client-go/applyconfigurations/apps/v1"
	coordinationv1apply "k8s.io/client-go/applyconfigurations/coordination/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubectl/pkg/util/podutils"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	operatorv1 "open-cluster-management.io/api/operator/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	operatorName = "klusterlet"
	clusterLease = "managed-cluster-lease"
	// operatorInterval is the time between two looks at a Klusterlet, whose kind may not exist to be watched.
	operatorInterval = 500 * time.Millisecond
	// missedRenewals is how many of them make OCM call a cluster's availability unknown.
	missedRenewals = 5
)

var errNoWorkAgent = errors.New("no pod of the klusterlet's work agent reaches the hub")

// operator plays OCM's klusterlet operator, on a spoke to which someone has given a pod of it and a Klusterlet. It makes the agents'
// Deployments, and the cluster's Lease and works then depend on their pods. On any other spoke it does nothing.
type operator struct {
	cluster    string
	hub, spoke client.Client
	loop       Loop
	// noWorkAgent is true while works must not be applied.
	noWorkAgent atomic.Bool
	// renewed is when the Lease last was. Only the loop uses it.
	renewed time.Time
}

func (p *operator) start(ctx context.Context, o Options) error {
	spokeClient, err := kubernetes.NewForConfig(o.Spoke)
	if err != nil {
		return err
	}
	onSpoke := informers.NewSharedInformerFactoryWithOptions(spokeClient, 0,
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = "app=" + operatorName }))
	if err := p.loop.On(onSpoke.Core().V1().Pods().Informer(), Always(operatorName)); err != nil {
		return err
	}
	onSpoke.Start(ctx.Done())
	go p.loop.Run(ctx, p.sync)
	return nil
}

func (p *operator) sync(ctx context.Context, name string) error {
	var k operatorv1.Klusterlet
	if err := p.spoke.Get(ctx, client.ObjectKey{Name: name}, &k); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return err
	}
	p.loop.AddAfter(name, operatorInterval)

	registration, work := name+"-agent", name+"-agent"
	images := map[string]string{registration: k.Spec.ImagePullSpec}
	if k.Spec.DeployOption.Mode != operatorv1.InstallModeSingleton {
		registration, work = name+"-registration-agent", name+"-work-agent"
		images = map[string]string{registration: k.Spec.RegistrationImagePullSpec, work: k.Spec.WorkImagePullSpec}
	}
	var pods corev1.PodList
	if err := p.spoke.List(ctx, &pods, client.HasLabels{"app"}); err != nil {
		return err
	}
	ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !podutils.IsPodReady(&pod) })
	connected := func(app string) bool {
		return slices.ContainsFunc(ready, func(pod corev1.Pod) bool {
			image := pod.Spec.Containers[0].Image
			return pod.Labels["app"] == app && !strings.Contains(image[strings.LastIndex(image, ":")+1:], "offline")
		})
	}
	p.noWorkAgent.Store(!connected(work))

	var err error
	if k.Status.ObservedGeneration != k.Generation && slices.ContainsFunc(ready, func(pod corev1.Pod) bool { return pod.Labels["app"] == operatorName }) {
		err = p.deploy(ctx, &k, images)
	}
	return errors.Join(err, p.keepLease(ctx, connected(registration)))
}

// deploy writes the agents' Deployments. As in OCM, they have no owner, and the Klusterlet's status does not wait for their new pods.
func (p *operator) deploy(ctx context.Context, k *operatorv1.Klusterlet, images map[string]string) error {
	owner := client.FieldOwner("registration-operator")
	if err := p.spoke.Apply(ctx, corev1apply.Namespace(k.Spec.Namespace), owner); err != nil {
		return err
	}
	k.Status.Generations = nil
	for name, image := range images {
		labels := map[string]string{"app": name}
		deployment := appsv1apply.Deployment(name, k.Spec.Namespace).WithSpec(appsv1apply.DeploymentSpec().
			WithSelector(metav1apply.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(corev1apply.PodTemplateSpec().WithLabels(labels).WithSpec(corev1apply.PodSpec().WithNodeSelector(k.Spec.NodePlacement.NodeSelector).
				WithContainers(corev1apply.Container().WithName("agent").WithImage(image).WithArgs("--spoke-cluster-name=" + k.Spec.ClusterName)))))
		if err := p.spoke.Apply(ctx, deployment, owner, client.ForceOwnership); err != nil {
			return err
		}
		k.Status.Generations = append(k.Status.Generations, operatorv1.GenerationStatus{
			Group: "apps", Version: "v1", Resource: "deployments", Namespace: k.Spec.Namespace, Name: name, LastGeneration: *deployment.Generation,
		})
	}
	k.Status.ObservedGeneration = k.Generation
	setCondition(&k.Status.Conditions, operatorv1.ConditionKlusterletApplied, 0, nil)
	setCondition(&k.Status.Conditions, operatorv1.ConditionKlusterletAvailable, k.Generation, nil)
	return p.spoke.Status().Update(ctx, k)
}

// keepLease renews the cluster's Lease while an agent is connected, and judges the cluster's availability by it as OCM's hub does.
func (p *operator) keepLease(ctx context.Context, connected bool) error {
	var cluster clusterv1.ManagedCluster
	if err := p.hub.Get(ctx, client.ObjectKey{Name: p.cluster}, &cluster); err != nil {
		return err
	}
	period := time.Duration(cluster.Spec.LeaseDurationSeconds) * time.Second
	if connected && time.Since(p.renewed) >= period {
		lease := coordinationv1apply.Lease(clusterLease, p.cluster).WithSpec(coordinationv1apply.LeaseSpec().WithRenewTime(metav1.NowMicro()))
		if err := p.hub.Apply(ctx, lease, client.FieldOwner("registration-agent"), client.ForceOwnership); err != nil {
			return err
		}
		p.renewed = time.Now()
	}
	available := metav1.Condition{Type: clusterv1.ManagedClusterConditionAvailable, Status: metav1.ConditionTrue, Reason: "ManagedClusterAvailable", Message: "Set by the sandbox"}
	if !p.renewed.IsZero() && time.Since(p.renewed) > missedRenewals*period {
		available.Status, available.Reason = metav1.ConditionUnknown, "ManagedClusterLeaseUpdateStopped"
	}
	if !meta.SetStatusCondition(&cluster.Status.Conditions, available) {
		return nil
	}
	return p.hub.Status().Update(ctx, &cluster)
}
