package helm

import (
	"io"
	"strings"

	"helm.sh/helm/v4/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kubeClient replaces Helm's own Kubernetes client. Helm says what to create, update and
// delete, for hooks too, and the session does it: see write.go and removal.go.
type kubeClient struct {
	kube.Interface
	session *session
}

// Build leaves validation to the API server, which saves fetching its OpenAPI
// documents. Helm asks for validation of a manifest that it has just rendered, and
// of hooks. Any other is a stored one, and may name an API that has since gone.
func (c kubeClient) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
	s := c.session
	text, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	manifest := s.numbers.spellOut(string(text))
	if validate && s.patched != nil {
		manifest = s.patched.manifest // no hook runs before the revision is stored
	}
	// The step may have defined a kind since the last look, or ended one of its versions.
	if s.wroteCRDs {
		s.resetDiscovery()
	}
	if !validate || s.operation == rollingBack || s.operation == uninstalling || s.operation == runningTests {
		if manifest, err = s.asServed(manifest); err != nil {
			return nil, err
		}
	}
	resources, err := c.Interface.Build(strings.NewReader(manifest), false)
	if err != nil {
		s.resetDiscovery() // a hook's Job may have defined it
		return c.Interface.Build(strings.NewReader(manifest), false)
	}
	return resources, nil
}

func (c kubeClient) Create(resources kube.ResourceList, _ ...kube.ClientCreateOption) (*kube.Result, error) {
	objects := objectsOf(resources)
	err := c.session.applyChanges(nil, objects)
	for i, info := range resources {
		info.Name = objects[i].GetName() // Helm waits for a hook by the name that was generated for it
	}
	return &kube.Result{Created: resources}, err
}

func (c kubeClient) Update(original, target kube.ResourceList, _ ...kube.ClientUpdateOption) (*kube.Result, error) {
	return &kube.Result{}, c.session.applyChanges(objectsOf(original.Difference(target)), objectsOf(target))
}

func (c kubeClient) Delete(resources kube.ResourceList, _ metav1.DeletionPropagation) (*kube.Result, []error) {
	s := c.session
	_, err := s.remove(objectsOf(resources))
	if err == nil {
		return &kube.Result{Deleted: resources}, nil
	}
	if s.stopCause == nil {
		// An uninstall reports only that something failed.
		s.stopCause = s.classify(err)
	}
	return &kube.Result{}, []error{err}
}

func (c kubeClient) GetWaiter(kube.WaitStrategy) (kube.Waiter, error) { return waiter{c.session}, nil }
