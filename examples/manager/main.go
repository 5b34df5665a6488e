// Command manager is the hub side of an example add-on, greeter, built on
// addon-framework. It renders the version that each cluster is pinned to.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	"open-cluster-management.io/addon-framework/pkg/addonmanager"
	"open-cluster-management.io/addon-framework/pkg/agent"
	"open-cluster-management.io/addon-framework/pkg/utils"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	addonclient "open-cluster-management.io/api/client/addon/clientset/versioned"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/pinned"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the hub's kubeconfig; empty in a pod")
	dir := flag.String("versions", "versions", "folder with a file of manifests for each version, such as 1.0.0.yaml")
	flag.Parse()
	if err := run(*kubeconfig, *dir); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(kubeconfig, dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	versions, err := readVersions(dir)
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := addonclient.NewForConfig(config)
	if err != nil {
		return err
	}

	greeter, err := pinned.New(agent.AgentAddonOptions{
		AddonName:    "greeter",
		HealthProber: &agent.HealthProber{Type: agent.HealthProberTypeWorkloadAvailability},
	}, utils.NewAddOnDeploymentConfigGetter(client), versions)
	if err != nil {
		return err
	}

	manager, err := addonmanager.New(config)
	if err != nil {
		return err
	}
	if err := manager.AddAgent(greeter); err != nil {
		return err
	}
	if err := manager.Start(ctx); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// manifests renders the same objects for every cluster.
type manifests []runtime.Object

func (m manifests) Manifests(context.Context, *clusterv1.ManagedCluster, *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	objects := make([]runtime.Object, len(m))
	for i, object := range m {
		objects[i] = object.DeepCopyObject()
	}
	return objects, nil
}

func readVersions(dir string) (pinned.Versions, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("--versions: %w", err)
	}
	versions := pinned.Versions{}
	for _, file := range files {
		if version, ok := strings.CutSuffix(file.Name(), ".yaml"); ok {
			if versions[version], err = readManifests(filepath.Join(dir, file.Name())); err != nil {
				return nil, err
			}
		}
	}
	return versions, nil
}

func readManifests(path string) (manifests, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var objects manifests
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(data))); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		objects = append(objects, object)
	}
}
