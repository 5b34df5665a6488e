package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// secretStore is the Secrets in the agent's namespace on one cluster, to which --secrets-to writes.
type secretStore struct {
	secrets   corev1client.SecretInterface
	namespace string
	// newName is random, as a hash of the content would let a reader of the pin test guesses at a password.
	newName string
	// unsaved is the content of the new Secret that the last edit named, or nil if it named none.
	unsaved values.Values
}

// openSecretStore connects to the cluster of a kubeconfig context, and makes sure that it is the pin's.
func (a *app) openSecretStore(cmd *cobra.Command, kubeContext, addOn string, f changeFlags) (*secretStore, error) {
	clusters, err := f.named(), f.check()
	switch {
	case err != nil:
		return nil, usageError(cmd, err)
	case kubeContext == "":
		return nil, usageError(cmd, errors.New("--secrets-to is empty: give the cluster's kubeconfig context"))
	case len(clusters) > 1 || f.byRule():
		return nil, usageError(cmd, errors.New("--secrets-to reaches one cluster: run the command once for each"))
	}
	// --as and --as-group are meant for the hub, so they do not apply to the cluster.
	spoke := connection{kubeconfig: a.connection.kubeconfig}
	spoke.overrides.CurrentContext = kubeContext
	config, err := spoke.loader().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--secrets-to: %w: see kubectl config get-contexts", err)
	}
	config.Timeout = a.connection.timeout
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("--secrets-to: %w", err)
	}
	namespace, err := agentNamespace(cmd.Context(), client, clusters[0])
	if err != nil {
		return nil, fmt.Errorf("--secrets-to %s: %w", kubeContext, err)
	}

	return &secretStore{secrets: client.CoreV1().Secrets(namespace), namespace: namespace, newName: addOn + request.ValuesSecretInfix + rand.String(8)}, nil
}

// agentNamespace finds the agent of a cluster, so that no secret goes to another cluster by mistake.
func agentNamespace(ctx context.Context, client kubernetes.Interface, cluster string) (string, error) {
	agents, err := client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + v1alpha1.AgentName})
	if err != nil {
		return "", fmt.Errorf("looking for Pinion's agent: %w", err)
	}
	i := slices.IndexFunc(agents.Items, func(agent appsv1.Deployment) bool {
		return slices.Contains(agent.Spec.Template.Spec.Containers[0].Args, "--cluster-name="+cluster)
	})
	if i < 0 {
		return "", fmt.Errorf("the agent of %s does not run there: give the context of that cluster", cluster)
	}
	return agents.Items[i].Namespace, nil
}

// edit applies an edit to the values in a pin and in its Secret together. It writes nothing.
func (s *secretStore) edit(ctx context.Context, e request.PinEdit, pin *v1alpha1.AddOnPin) (summary string, err error) {
	current, err := s.read(ctx, request.ValuesSecretName(pin))
	if err != nil && !e.Values.Reset {
		return "", fmt.Errorf("%w: to start afresh, give --reset-values and all the values", err)
	}
	e.Values.Secret = &request.ValuesSecret{Namespace: s.namespace, Current: current, NewName: s.newName}
	summary, s.unsaved, err = e.Apply(pin)
	return summary, err
}

// read returns the values in a Secret, and none for an empty name.
func (s *secretStore) read(ctx context.Context, name string) (values.Values, error) {
	if name == "" {
		return nil, nil
	}
	secret, err := s.secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s/%s: %w", s.namespace, name, err)
	}
	current, err := chart.ParseValues(secret.Data[request.ValuesSecretKey])
	if err != nil {
		// The parser's own words could quote the Secret.
		return nil, fmt.Errorf("the Secret %s/%s holds no valid values", s.namespace, name)
	}
	return current, nil
}

// save makes the Secret that the last edit named, if that is a new one.
func (s *secretStore) save(ctx context.Context) error {
	if s.unsaved == nil {
		return nil
	}
	content, err := yamlfile.Render(s.unsaved)
	if err == nil {
		secret := applycorev1.Secret(s.newName, s.namespace).WithData(map[string][]byte{request.ValuesSecretKey: content})
		_, err = s.secrets.Apply(ctx, secret, metav1.ApplyOptions{FieldManager: hubclient.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("writing the Secret %s/%s: %w", s.namespace, s.newName, err)
	}
	return nil
}
