package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/clientcmd"
)

// Join starts one more spoke, registers it with some labels, and returns when its agent
// is ready. ctx limits only the wait: a join that has begun goes on, so that no cluster is left half made.
func (s *Sandbox) Join(ctx context.Context, name string, labels map[string]string) error {
	done := make(chan error, 1)
	go func() { done <- s.join(s.life, name, labels) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Sandbox) join(ctx context.Context, name string, labels map[string]string) error {
	s.joining.Lock()
	defer s.joining.Unlock()
	if err := s.checkJoin(ctx, name, labels); err != nil {
		return err
	}
	sp, err := s.addSpoke(name)
	if err != nil {
		return err
	}
	if err := s.startSpoke(ctx, sp); err != nil {
		return err
	}
	if err := s.addContext(name); err != nil {
		return fmt.Errorf("add %s to the kubeconfig: %w", name, err)
	}
	if err := s.connect(ctx, sp, labels); err != nil || s.opts.WithoutPinion {
		return err
	}
	return s.awaitAgent(ctx, sp)
}

// checkJoin says why a cluster cannot join, before anything is started for it.
func (s *Sandbox) checkJoin(ctx context.Context, name string, labels map[string]string) error {
	_, errState := os.Stat(s.dir.state(name))
	_, errLog := os.Stat(s.dir.log(name))
	faults := metavalidation.ValidateLabels(labels, field.NewPath("labels"))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.opts.StartOCM != nil:
		return fmt.Errorf("%s cannot join a sandbox that runs OCM's own programs: start it with more clusters", name)
	case len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("%q cannot name a cluster: use up to 63 lowercase letters, digits and dashes, as in edge-4", name)
	case slices.Contains(s.Clusters(), name):
		return fmt.Errorf("%s has joined already: choose a name other than %s", name, strings.Join(s.Clusters(), ", "))
	case name == Standby || errState == nil || errLog == nil:
		return fmt.Errorf("%s names a part of the sandbox: choose another name", name)
	case len(s.Clusters()) >= MaxClusters:
		return fmt.Errorf("the sandbox has %d clusters, which is its limit", MaxClusters)
	case len(faults) > 0:
		return faults.ToAggregate()
	}
	switch _, err := s.hub.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); {
	case err == nil:
		return fmt.Errorf("the hub has a namespace %s already: choose another name", name)
	case !apierrors.IsNotFound(err):
		return fmt.Errorf("look for the namespace %s on the hub: %w", name, err)
	default:
		return nil
	}
}

// addContext adds a spoke to the kubeconfig in one step, and keeps what a person has changed there.
func (s *Sandbox) addContext(name string) error {
	config, err := clientcmd.LoadFromFile(s.Kubeconfig())
	if err != nil {
		return err
	}
	setContext(config, name, s.Config(name))
	next := s.dir.state("kubeconfig.new")
	if err := clientcmd.WriteToFile(*config, next); err != nil {
		return err
	}
	return os.Rename(next, s.Kubeconfig())
}
