package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// ConcurrentKubelets is how many kubelets are asked at a time.
	ConcurrentKubelets = 16
	// kubeletTimeout bounds the wait for one kubelet's figures.
	kubeletTimeout = 10 * time.Second
	// allKubeletsTimeout bounds the wait for them all. Hundreds of silent kubelets would otherwise
	// use up the time of the whole round of checks, and leave no finding to see or to waive.
	allKubeletsTimeout = 2 * time.Minute
)

// Disk checks nodes against a release's need of free space. Without a need it asks nobody.
type Disk struct {
	Clientset kubernetes.Interface
	Need      v1alpha1.DiskSize
}

// statsSummary is the part of a kubelet's /stats/summary that is about free space.
type statsSummary struct {
	Node struct {
		FS      fileSystem `json:"fs"`
		Runtime struct {
			ImageFS fileSystem `json:"imageFs"`
		} `json:"runtime"`
	} `json:"node"`
}

type fileSystem struct {
	// AvailableBytes is nil if the kubelet has no figure.
	AvailableBytes *uint64 `json:"availableBytes"`
}

// Check returns one finding for each of the nodes that lacks the space, or whose kubelet does not say.
func (d Disk) Check(ctx context.Context, nodes []string) ([]v1alpha1.Finding, error) {
	if d.Need == "" {
		return nil, nil
	}
	need, err := d.Need.Bytes()
	if err != nil {
		return nil, fmt.Errorf("read the release's minFreeDisk: %w", err)
	}
	byNode := make([][]v1alpha1.Finding, len(nodes))
	asking, cancel := context.WithTimeout(ctx, allKubeletsTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(ConcurrentKubelets)
	for i, node := range nodes {
		group.Go(func() error {
			summary, silence := d.ask(asking, node)
			byNode[i] = d.judge(node, uint64(need), summary, silence)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("ask the kubelets for their free disk space: %w", err)
	}
	return slices.Concat(byNode...), nil
}

// ask returns a kubelet's figures, or says why there are none. It quotes no error, whose ports would change with each try.
func (d Disk) ask(ctx context.Context, node string) (summary statsSummary, silence string) {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	body, err := d.Clientset.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("stats", "summary").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	status, refused := errors.AsType[*apierrors.StatusError](err)
	switch {
	case refused:
		code := int(status.Status().Code)
		return summary, fmt.Sprintf("asking its kubelet through the API server gave %d %s", code, http.StatusText(code))
	case err != nil:
		return summary, "its kubelet did not answer"
	case json.Unmarshal(body, &summary) != nil || summary.Node.FS.AvailableBytes == nil:
		return summary, "its kubelet's answer has no figure for that"
	default:
		return summary, ""
	}
}

func (d Disk) judge(node string, need uint64, summary statsSummary, silence string) []v1alpha1.Finding {
	if silence != "" {
		return []v1alpha1.Finding{onNode(node, v1alpha1.CheckDiskUnknown, "Let the API server reach the kubelet, or look at the disk yourself and waive DiskUnknown",
			"the release needs %s of free disk space, and %s", d.Need, silence)}
	}
	free, where := *summary.Node.FS.AvailableBytes, "the kubelet's file system"
	if images := summary.Node.Runtime.ImageFS.AvailableBytes; images != nil && *images < free {
		free, where = *images, "the file system of its images"
	}
	if free >= need {
		return nil
	}
	return []v1alpha1.Finding{onNode(node, v1alpha1.CheckLowDisk, freeDiskRemedy, "the release needs %s of free disk space, and %s has %s", d.Need, where, roughSize(free))}
}

// roughSize rounds down, so that a growing log does not change the pin's status at each look.
func roughSize(bytes uint64) string {
	const mebi, gibi = 1 << 20, 1 << 30
	if bytes < gibi {
		return fmt.Sprintf("about %dMi", bytes/(10*mebi)*10)
	}
	return fmt.Sprintf("about %d.%dGi", bytes/gibi, bytes%gibi*10/gibi)
}
