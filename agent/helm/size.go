package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// maxStoredBytes leaves room in a Secret for what Helm adds to a revision as it
// goes: its times, its description and the runs of its hooks.
const maxStoredBytes = corev1.MaxSecretSize - 2<<10

// refuseOversized fails for a revision that Helm could not store. Helm finds
// that out only after the namespace and the bundled CRDs have been written.
func refuseOversized(release *releasev1.Release) error {
	data, err := json.Marshal(release)
	if err != nil {
		return renderFailed(err)
	}
	if base64.StdEncoding.EncodedLen(len(data)) <= maxStoredBytes {
		return nil
	}
	// Helm compresses as well as it can, which is slow and seldom needed to tell.
	var size int
	for _, level := range []int{gzip.BestSpeed, gzip.BestCompression} {
		if size, err = storedSize(data, level); err != nil || size <= maxStoredBytes {
			return err
		}
	}
	return delivery.Fail(v1alpha1.ReasonInvalidChart,
		"the chart is too large for Helm: with its values and manifests it packs to %d KiB, and a release's Secret holds 1 MiB. "+
			"Nothing was changed: leave files out with .helmignore, or split it into several add-ons", size>>10)
}

func storedSize(data []byte, level int) (int, error) {
	var packed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&packed, level)
	if err == nil {
		_, err = writer.Write(data)
		err = errors.Join(err, writer.Close())
	}
	if err != nil {
		return 0, fmt.Errorf("measure the release: %w", err)
	}
	return base64.StdEncoding.EncodedLen(packed.Len()), nil
}
