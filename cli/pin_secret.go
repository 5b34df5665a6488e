package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

const (
	// valuesSecretInfix marks, in its name, a Secret that --secrets-to made.
	valuesSecretInfix = ".secret-values."
	valuesSecretKey   = "values.yaml"
)

// valuesSecret keeps the secret part of one pin's values on its cluster.
//
// Other content gets another Secret. The pin's valuesFrom then changes, which makes a request,
// and a rollback finds the old content. The name is random, as a hash would let a reader of
// the pin test guesses at a password.
type valuesSecret struct {
	// namespace is the agent's, and newName is for the Secret that this command may make.
	namespace, newName string
	get                func(name string) ([]byte, error)
	put                func(ctx context.Context, content []byte) error

	// current is the content of the pin's Secret, and planned that of the new one, if one is needed.
	current, planned values.Values
}

// openValuesSecret connects to the cluster of a kubeconfig context, and makes sure that it is the pin's.
func (a *app) openValuesSecret(cmd *cobra.Command, kubeContext, addOn string, f changeFlags) (*valuesSecret, error) {
	clusters, err := f.targets()
	switch {
	case err != nil:
		return nil, usageError(cmd, err)
	case kubeContext == "":
		return nil, usageError(cmd, errors.New("--secrets-to is empty: give the cluster's kubeconfig context"))
	case len(clusters) > 1:
		return nil, usageError(cmd, errors.New("--secrets-to reaches one cluster: run the command once for each"))
	}
	// Impersonation is for the hub, so the other overrides stay behind.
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

	secrets, name := client.CoreV1().Secrets(namespace), addOn+valuesSecretInfix+rand.String(8)
	return &valuesSecret{
		namespace: namespace, newName: name,
		get: func(name string) ([]byte, error) {
			secret, err := secrets.Get(cmd.Context(), name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			return secret.Data[valuesSecretKey], nil
		},
		put: func(ctx context.Context, content []byte) error {
			secret := applycorev1.Secret(name, namespace).WithData(map[string][]byte{valuesSecretKey: content})
			_, err := secrets.Apply(ctx, secret, metav1.ApplyOptions{FieldManager: fieldManager})
			return err
		},
	}, nil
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

// valuesSecretIndex returns the place in valuesFrom of the Secret that --secrets-to made, or -1.
func valuesSecretIndex(pin *v1alpha1.AddOnPin) int {
	return slices.IndexFunc(pin.Spec.ValuesFrom, func(from v1alpha1.ValuesReference) bool {
		return strings.HasPrefix(from.Name, pin.Name+valuesSecretInfix)
	})
}

// read returns the values that an earlier --secrets-to took out of a pin.
func (s *valuesSecret) read(pin *v1alpha1.AddOnPin) (values.Values, error) {
	s.current = nil
	i := valuesSecretIndex(pin)
	if i < 0 {
		return nil, nil
	}
	const remedy = "to start afresh, give --reset-values and all the values"
	name := pin.Spec.ValuesFrom[i].Name
	data, err := s.get(name)
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s/%s: %w: %s", s.namespace, name, err, remedy)
	}
	if s.current, err = chart.ParseValues(data); err != nil {
		// The parser's own words could quote the Secret.
		return nil, fmt.Errorf("the Secret %s/%s holds no valid values: %s", s.namespace, name, remedy)
	}
	return s.current, nil
}

// plan makes a pin's valuesFrom name a Secret that holds the values at paths, and says so. It follows read.
func (s *valuesSecret) plan(pin *v1alpha1.AddOnPin, secrets values.Values, paths []string) string {
	from, i := pin.Spec.ValuesFrom, valuesSecretIndex(pin)
	s.planned = nil
	switch {
	case len(secrets) == 0:
		if i >= 0 {
			pin.Spec.ValuesFrom = slices.Delete(from, i, i+1)
		}
		return "no value looks secret"
	case i < 0:
		// It stands in for the pin's own values, over which every other Secret wins.
		from, i = slices.Insert(from, 0, v1alpha1.ValuesReference{Key: valuesSecretKey}), 0
	}
	if !bytes.Equal(secrets.JSON(), s.current.JSON()) {
		s.planned, from[i].Name = secrets, s.newName
	}
	pin.Spec.ValuesFrom = from
	return fmt.Sprintf("the Secret %s/%s on the cluster keeps %s", s.namespace, from[i].Name, message.List(paths, maxNamed))
}

// save makes the Secret that plan named, if that is a new one.
func (s *valuesSecret) save(ctx context.Context) error {
	if s.planned == nil {
		return nil
	}
	content, err := renderYAML(s.planned)
	if err == nil {
		err = s.put(ctx, content)
	}
	if err != nil {
		return fmt.Errorf("writing the Secret %s/%s: %w", s.namespace, s.newName, err)
	}
	return nil
}
