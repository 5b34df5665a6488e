package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/veto"
)

func (a *app) vetoCommand() *cobra.Command {
	var (
		reason, until, namespace string
		lift                     bool
		timeout                  time.Duration
	)
	cmd := &cobra.Command{
		Use:   "veto --context CLUSTER (--reason TEXT [--until TIME] | --lift)",
		Short: "Keep a cluster from changing, from the cluster itself",
		Long: `Keep every add-on on a cluster from changing, whatever the hub asks. No override passes a veto.
Unlike every other command, this one talks to the cluster and needs no hub: --context names the cluster.
It returns once the agent has seen the veto, and lists the steps that had already started: those finish.`,
		Example: "  pinion veto --context edge-1 --reason 'stocktake in the shop' --until 48h\n  pinion veto --context edge-1 --lift",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var wanted *v1alpha1.Veto
			switch given := cmd.Flags().Changed; {
			case lift && (given("reason") || given("until")):
				return usageError(cmd, errors.New("--lift takes no --reason or --until"))
			case given("until") && until == "":
				return errors.New("--until is empty: give a time, or leave it out for a veto with no end")
			case !lift:
				var err error
				if wanted, err = request.Veto(reason, until, a.clock.Now()); err != nil {
					return usageError(cmd, err)
				}
			}
			if err := checkWaitTimeout(timeout); err != nil {
				return usageError(cmd, err)
			}
			s, err := a.connectToSite(namespace)
			if err != nil {
				return err
			}
			report, err := s.setVeto(cmd.Context(), wanted, timeout)
			if errors.Is(err, context.Canceled) {
				return hubclient.ErrInterrupted
			}
			fmt.Fprint(a.Out, report)
			return err
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for those who see the veto on the hub")
	cmd.Flags().StringVar(&until, "until", "", "when the veto lapses, such as '2027-03-10 07:00' or 48h (default: when it is lifted)")
	cmd.Flags().BoolVar(&lift, "lift", false, "end the veto")
	cmd.Flags().StringVar(&namespace, "agent-namespace", v1alpha1.DefaultNamespace, "namespace of the agent on the cluster")
	cmd.Flags().DurationVar(&timeout, "wait-timeout", 30*time.Second, "how long to wait for the agent to see the veto (0: no limit)")
	return cmd
}

// site is the agent's namespace on a managed cluster.
type site struct {
	client kubernetes.Interface
	// name is that of the kubeconfig context.
	name, namespace string
}

func (a *app) connectToSite(namespace string) (*site, error) {
	loader := a.connection.loader()
	config, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w: give the cluster's --context", err)
	}
	config.Timeout = a.connection.timeout
	raw, _ := loader.RawConfig() // it has just been read
	client, err := kubernetes.NewForConfig(config)
	return &site{client: client, name: cmp.Or(a.connection.overrides.CurrentContext, raw.CurrentContext, "The cluster"), namespace: namespace}, err
}

// lock reads the Lease of the site's agent, which shows that this is the right place.
func (s *site) lock(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := s.client.CoordinationV1().Leases(s.namespace).Get(ctx, v1alpha1.AgentLockName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%s has no agent in the namespace %s, or one too old to obey a veto: give the cluster's own --context and not the hub's, check --agent-namespace, or upgrade the agent", s.name, s.namespace)
	} else if err != nil {
		return nil, fmt.Errorf("looking for the agent of %s: %w", s.name, err)
	}
	return lease, nil
}

// setVeto replaces the site's veto or, given nil, lifts it. It returns what to tell the user.
func (s *site) setVeto(ctx context.Context, wanted *v1alpha1.Veto, timeout time.Duration) (string, error) {
	if _, err := s.lock(ctx); err != nil {
		return "", err
	}
	configMaps := s.client.CoreV1().ConfigMaps(s.namespace)
	if wanted == nil {
		switch err := configMaps.Delete(ctx, v1alpha1.VetoName, metav1.DeleteOptions{}); {
		case apierrors.IsNotFound(err):
			return s.name + " was not vetoed.\n", nil
		case err != nil:
			return "", fmt.Errorf("lifting the veto: %w", err)
		}
		return fmt.Sprintf("The veto on %s is lifted.\n", s.name), nil
	}
	// RBAC can limit an apply to one name, and a create it cannot.
	saved, err := configMaps.Apply(ctx, applycorev1.ConfigMap(v1alpha1.VetoName, s.namespace).WithData(veto.Data(wanted)),
		metav1.ApplyOptions{FieldManager: hubclient.FieldManager, Force: true})
	if err != nil {
		return "", fmt.Errorf("saving the veto: %w", err)
	}
	receipt, err := s.awaitReceipt(ctx, saved.ResourceVersion, timeout)
	if err != nil {
		return "", fmt.Errorf("the veto is saved, but %w", err)
	}
	var notes []string
	for _, addOn := range receipt.Started {
		notes = append(notes, message.Clean(addOn)+": a step had already started, and will finish.")
	}
	if !receipt.HubKnows {
		notes = append(notes, "The agent has not reached the hub. The veto holds for the add-ons now, and for the agent's own upgrade once the hub has heard of it.")
	}
	return vetoLine(s.name, wanted) + "\n" + paragraph(notes), nil
}

// awaitReceipt waits until the agent has seen a version of the veto. A timeout of zero means none.
func (s *site) awaitReceipt(ctx context.Context, resourceVersion string, timeout time.Duration) (receipt *veto.Receipt, err error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err = wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		lease, err := s.lock(ctx)
		if err != nil {
			return false, fmt.Errorf("may not hold: %w", err)
		}
		latest := veto.ReceiptOn(lease)
		switch {
		case ptr.Deref(lease.Spec.HolderIdentity, "") == "":
			return false, nil // one agent has stopped, and the next has yet to start
		case latest == nil:
			return false, fmt.Errorf("it does not hold: the agent of %s is too old to obey a veto. Ask a fleet admin to upgrade the agent, or to run pinion freeze", s.name)
		case latest.Seen != resourceVersion:
			return false, nil
		}
		// The agent has until its next renewal to tell the hub.
		renewed := receipt != nil && !receipt.At.Equal(latest.At)
		receipt = latest
		return latest.HubKnows || renewed, nil
	})
	switch {
	case receipt != nil:
		return receipt, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, errors.New("the agent has not seen it. It looks before it starts any step, but the hub does not know, and may upgrade the agent itself. Check that the agent is running")
	}
	return nil, err
}

// vetoLines has a line for each cluster whose agent's pin, among these, shows a veto.
func vetoLines(pins []v1alpha1.AddOnPin, now time.Time) (lines []string) {
	for i := range pins {
		if v := veto.OnPin(&pins[i], now); v != nil {
			lines = append(lines, vetoLine(pins[i].Namespace, v))
		}
	}
	return lines
}

func vetoLine(cluster string, v *v1alpha1.Veto) string {
	return message.Sentence(cluster + " is " + veto.Describe(v))
}
