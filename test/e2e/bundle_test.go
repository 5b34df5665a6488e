package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	ociremote "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
	"github.com/pinion-fleet/pinion/test/signtest"
)

// TestLongABundleCrossesAnAirGap saves on the shared sandbox, stops the servers that it saved from, and loads into a sandbox of its own.
func TestLongABundleCrossesAnAirGap(t *testing.T) {
	t.Parallel()
	key, packager := signtest.NewKey(t), signtest.NewPackager(t)
	outside := httptest.NewServer(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)), ociregistry.WithReferrersSupport(true)))
	t.Cleanup(outside.Close)
	host := strings.TrimPrefix(outside.URL, "http://")
	reference := func(image string) name.Reference {
		parsed, err := name.ParseReference(image)
		must(t, err)
		return parsed
	}
	digests := map[string]string{}
	for _, tag := range []string{"plain", "store"} {
		platforms, err := random.Index(1024, 2, 2)
		must(t, err)
		must(t, ociremote.WriteIndex(reference(host+"/app:"+tag), platforms))
		digest, err := platforms.Digest()
		must(t, err)
		digests[tag] = digest.String()
	}

	t.Log("Each version is signed in another way, and the last is in a chart repository")
	a := newAddOn(t)
	workload := file("templates/workload.yaml", strings.Replace((&recipe{kind: "Deployment"}).workloadTemplate(), image(""), host+"/app:{{ .Values.flavor | default `plain` }}", 1))
	for version, format := range map[string]signtest.Format{"1.0.0": signtest.Tag, "1.1.0": signtest.Bundle} {
		pinion(t, "publish", a.chartDir(version, workload), "--to", "oci://"+host+"/charts").ok()
		source := a.awaitRelease(a.name+"-"+version, v1alpha1.ReasonResolved).Spec.Helm
		key.Sign(signtest.Reference(source.Chart, source.Digest), format)
	}
	pinion(t, "publish", a.chartDir("0.9.0", workload), "--to", "oci://"+host+"/charts").ok()
	packed := packager.Package(a.chartDir("1.2.0", workload))
	archive, err := os.ReadFile(packed)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(filepath.Dir(packed), "index.yaml"), fmt.Appendf(nil, "entries: {%s: [{version: 1.2.0, urls: [%s]}]}", a.name, filepath.Base(packed)), 0o600))
	repository := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(packed))))
	t.Cleanup(repository.Close)
	release := a.release("1.2.0")
	release.Spec.Helm.ChartSource = v1alpha1.ChartSource{Repository: repository.URL, Chart: a.name, Digest: v1alpha1.Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(archive)))}
	must(t, hub().Create(t.Context(), release))
	a.awaitRelease(release.Name, v1alpha1.ReasonResolved)
	profile := func(clusters, version string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: AddOnProfile\nmetadata: {name: %s}\nspec:\n  clusters: %s\n  addOns: [{name: %[2]s, version: %[4]s, values: {flavor: store}}]\n",
			v1alpha1.GroupVersion, a.name, clusters, version)
	}
	apply(t, profile("{labelSelector: {matchLabels: {"+a.name+": none}}}", "1.1.0")).ok()
	bundle := filepath.Join(t.TempDir(), "bundle.tar")
	saved := pinion(t, "bundle", "save", a.name+"@0.9.0", a.name+"@1.0.0", a.name+"@1.2.0", "--profile", a.name, "-o", bundle).
		ok("Saved 4 releases and 2 images", "No signature was found for "+a.name+" 0.9.0\n")
	says(t, saved.stderr, "Downloading: ")
	kubectl(t, "delete", "addonprofile", a.name).ok()
	outside.Close()
	repository.Close()

	t.Log("The other side refuses a truncated copy, and loads the whole one")
	inside := sandboxtest.Start(t, sandbox.Options{Clusters: 2})
	insideHub := newClient(inside.Config(sandbox.Hub))
	there := func(program string, args ...string) result { t.Helper(); return runIn(t, inside, "", program, args...) }
	applyThere := func(manifest string) { t.Helper(); runIn(t, inside, manifest, "kubectl", "apply", "-f", "-").ok() }
	whole, err := os.ReadFile(bundle)
	must(t, err)
	must(t, os.WriteFile(bundle+".cut", whole[:len(whole)/2], 0o600))
	there("pinion", "bundle", "load", bundle+".cut", "--to", inside.Registry()).fails("truncated or altered")
	there("kubectl", "get", "addonrelease", a.name+"-1.0.0").fails("NotFound")
	applyThere(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: trust, namespace: %s}, data: %s}",
		v1alpha1.DefaultNamespace, asJSON(t, map[string][]byte{"cosign.pub": key.Public})))
	applyThere(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: keyring, namespace: %s}, data: %s}",
		v1alpha1.DefaultNamespace, asJSON(t, map[string][]byte{"pubring.gpg": packager.Keyring})))
	applyThere(fmt.Sprintf("apiVersion: %s\nkind: AddOnCatalog\nmetadata: {name: %s}\nspec: {signatures: [{publicKey: {secretRef: {name: trust}}}, {provenance: {secretRef: {name: keyring}}}]}",
		v1alpha1.GroupVersion, a.name))
	load := []string{"bundle", "load", bundle, "--to", inside.Registry(), "--digest", regexp.MustCompile(`Digest: (\S+)`).FindStringSubmatch(saved.stdout)[1]}
	_, rules, _ := strings.Cut(there("pinion", load...).ok("Created the release "+a.name+"-1.2.0").stdout, "these rules:\n")
	again := there("pinion", load...).ok("lacked 0 B", a.name+"-1.2.0 exists already")
	equal(t, "a second load warns", strings.Contains(again.stderr, "Warning"), false)

	t.Log("Its hub verifies each signature, and its clusters roll out with the printed rules")
	for version, signer := range map[string]string{"0.9.0": "", "1.0.0": "trust/cosign.pub", "1.1.0": "trust/cosign.pub", "1.2.0": "Packager"} {
		loaded := awaitObject(t, insideHub, "", a.name+"-"+version, func(r *v1alpha1.AddOnRelease) error {
			if signer == "" {
				return differs("the reason", condition(r.Status.Conditions, v1alpha1.ConditionReady).Reason, string(v1alpha1.ReasonNotSigned))
			}
			return lacks(asJSON(t, r.Status), signer, string(v1alpha1.ReasonResolved))
		})
		if version != "1.2.0" {
			equal(t, "the digest of "+version, loaded.Spec.Helm.Digest, get[v1alpha1.AddOnRelease](t, hub(), "", loaded.Name).Spec.Helm.Digest)
		}
	}
	for _, version := range []string{"1.1.0", "1.2.0"} {
		applyThere(profile("{all: true}", version) + "  " + strings.ReplaceAll(rules, "\n", "\n  "))
		there("pinion", "upgrade", "--profile", a.name, "--wait").ok("Finished (Success)")
	}
	for _, cluster := range inside.Clusters() {
		equal(t, "the version on "+cluster, get[v1alpha1.AddOnPin](t, insideHub, cluster, a.name).Status.CurrentVersion, "1.2.0")
		running := get[appsv1.Deployment](t, newClient(inside.Config(cluster)), a.name, a.name).Spec.Template.Spec.Containers[0].Image
		says(t, "oci://"+running, inside.Registry()+"/")
		pulled, err := ociremote.Index(reference(running))
		must(t, err)
		must(t, validate.Index(pulled))
		digest, err := pulled.Digest()
		must(t, err)
		equal(t, "the digest of "+running, digest.String(), digests["store"])
	}
}
