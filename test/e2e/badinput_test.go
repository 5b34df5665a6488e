package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func TestBadReleaseFailsWithNothingChanged(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	pushed := func(options ...chartOption) func(string) v1alpha1.Digest {
		return func(version string) v1alpha1.Digest { return p.push(version, p.archive(version, options...)) }
	}

	for i, tc := range []struct {
		name    string
		digest  func(version string) v1alpha1.Digest
		reason  v1alpha1.Reason
		phrases []string
	}{
		{
			"renders nothing", pushed(file("templates/workload.yaml", "# nothing"), file("templates/config.yaml", "")),
			v1alpha1.ReasonRenderFailed, []string{"renders no objects"},
		},
		{
			"renders what is not YAML", pushed(file("templates/config.yaml", "kind: [ConfigMap")),
			v1alpha1.ReasonRenderFailed, []string{"config.yaml"},
		},
		{
			"renders too much", pushed(file("templates/config.yaml", `# {{ repeat 34000000 "x" }}`)),
			v1alpha1.ReasonRenderFailed, []string{"limit of 32 MiB"},
		},
		{
			"has a schema that the values break", pushed(file("values.schema.json", `{"properties": {"greeting": {"type": "integer"}}}`)),
			v1alpha1.ReasonRenderFailed, []string{"greeting", "integer"},
		},
		{
			"is cut short", func(v string) v1alpha1.Digest { whole := p.archive(v); return p.push(v, whole[:len(whole)*2/3]) },
			v1alpha1.ReasonInvalidChart, []string{"cut short"},
		},
		{
			"lacks only its last bytes", func(v string) v1alpha1.Digest { whole := p.archive(v); return p.push(v, whole[:len(whole)-4]) },
			v1alpha1.ReasonInvalidChart, []string{"cut short"},
		},
		{
			"is no archive", func(v string) v1alpha1.Digest { return p.push(v, []byte("<html>Please log in</html>")) },
			v1alpha1.ReasonInvalidChart, []string{"archive"},
		},
		{
			"unpacks to too much", func(v string) v1alpha1.Digest { return p.push(v, archiveOfZeros(t, chart.MaxUnpackedBytes+1)) },
			v1alpha1.ReasonInvalidChart, []string{"limit of 100 MiB"},
		},
		{
			"has the digest of another version", func(string) v1alpha1.Digest { return pushed()("9.9.9") },
			v1alpha1.ReasonInvalidChart, []string{"digest", "9.9.9"},
		},
		{
			"has a digest that the registry lacks", func(string) v1alpha1.Digest { return v1alpha1.Digest("sha256:" + strings.Repeat("0", 64)) },
			v1alpha1.ReasonChartNotFound, []string{"sha256:0000"},
		},
	} {
		t.Log("The chart", tc.name)
		version := fmt.Sprintf("1.%d.0", i+1)
		p.offer(version, tc.digest(version))
		s := p.edit(desired(version)).fails(tc.reason, tc.phrases...)
		equal(t, "currentVersion", s.CurrentVersion, "1.0.0")
		equal(t, "recovery", s.Recovery, nil)
		untouched()
	}

	s := p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "entries in the history", len(s.History), v1alpha1.MaxHistory)
	untouched()
}

// archiveOfZeros returns a small archive that unpacks to at least size bytes.
func archiveOfZeros(t *testing.T, size int) []byte {
	var packed bytes.Buffer
	compressed, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	must(t, err)
	files, zeros := tar.NewWriter(compressed), make([]byte, 1<<20)
	for i := 0; i*len(zeros) < size; i++ {
		must(t, files.WriteHeader(&tar.Header{Name: fmt.Sprintf("chart/files/%d", i), Size: int64(len(zeros)), Mode: 0o600}))
		_, err := files.Write(zeros)
		must(t, err)
	}
	must(t, files.Close())
	must(t, compressed.Close())
	return packed.Bytes()
}

func TestMissingChartWaitsUntilItIsPushed(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	release := p.offer("1.1.0", "")

	s := p.edit(desired("1.1.0")).waits(v1alpha1.ReasonChartNotFound, release.Name, "no tag 1.1.0")
	equal(t, "kstatus", kstatus(s), []string{v1alpha1.ConditionStalled})
	untouched()
	p.push("1.1.0", p.archive("1.1.0"))
	p.succeeds(v1alpha1.OperationUpgrade)
}

func TestOversizedInputIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	tooMuch := p.draft("1.0.0", values(fmt.Sprintf(`{"greeting": %q}`, strings.Repeat("x", v1alpha1.MaxValuesBytes))))
	refused(t, hub().Create(t.Context(), tooMuch), "spec.values", "limit of 256 KiB")

	release := p.release("1.1.0")
	release.Spec.Helm.Values = tooMuch.Spec.Values
	refused(t, hub().Create(t.Context(), release), "spec.helm.values", "limit of 256 KiB")

	large := p.chartDir("1.1.0", file("files/noise", noise(registry.MaxArchiveBytes+1)))
	pinion(t, "publish", large, "--to", fleet.Registry()).fails("limit of 16 MiB")
}

// noise returns bytes that do not compress.
func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // never fails
	return string(data)
}
