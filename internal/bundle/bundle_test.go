package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func digestAt(t testing.TB, reference name.Reference) v1.Hash {
	t.Helper()
	described, err := remote.Head(reference)
	must(t, err)
	return described.Digest
}

func signatureTag(digest string) string { return strings.Replace(digest, ":", "-", 1) + ".sig" }

// eachFile visits the files of a tar file.
func eachFile(t testing.TB, path string, visit func(name string, data []byte)) {
	whole, err := os.ReadFile(path)
	must(t, err)
	for reader := tar.NewReader(bytes.NewReader(whole)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		data, err := io.ReadAll(reader)
		must(t, err)
		visit(header.Name, data)
	}
}

func TestAllArrivesWithItsDigests(t *testing.T) {
	for _, fromAPI := range []bool{true, false} {
		t.Run(fmt.Sprintf("referrers API at the source: %t, and the opposite at the target", fromAPI), func(t *testing.T) {
			from, to := newRegistry(t, fromAPI), newRegistry(t, !fromAPI)
			platforms, err := random.Index(4096, 2, 3)
			must(t, err)
			web, old := from.push("web:1", platforms), from.push("job:1", randomImage(t, 1))
			from.push("job:1", randomImage(t, 1))
			extra := from.push("extra:latest", randomImage(t, 1))
			release := from.publish(packChart(t, podOf(from.host+"/web:1", from.host+"/job:1@"+old.Digest.String(), from.host+"/absent:1")))
			release.Spec.UpgradeFrom = ">=0.9.0"
			release.Spec.Helm.SecretRef = &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: "outside-login"}}
			release.Annotations = map[string]string{"note": "outside-note"}
			chartDigest := string(release.Spec.Helm.Digest)
			signature, webSignature := from.push("charts/app:"+signatureTag(chartDigest), randomImage(t, 1)), from.push("web:"+signatureTag(web.Digest.String()), randomImage(t, 1))
			subject, err := remote.Head(from.reference("charts/app:1.0.0"))
			must(t, err)
			referrer := mutate.Subject(mutate.MediaType(randomImage(t, 1), types.OCIManifestSchema1), *subject).(v1.Image)
			referrerDigest, err := referrer.Digest()
			must(t, err)
			from.push("charts/app@"+referrerDigest.String(), referrer)

			const password = "outside-password"
			from.reset(func(w http.ResponseWriter, r *http.Request) bool {
				if _, given, _ := r.BasicAuth(); given == password {
					return false
				}
				w.Header().Set("WWW-Authenticate", `Basic realm="outside"`)
				w.WriteHeader(http.StatusUnauthorized)
				return true
			})
			options := SaveOptions{Connection: Connection{Credentials: registry.CredentialsFromPassword("user", password)}, Images: []string{from.host + "/extra"}, Observe: ignore}
			dir := t.TempDir()
			_, err = Save(t.Context(), selectionOf(t, release), filepath.Join(dir, "bundle.tar"), options)
			refused(t, err, "absent:1 was not found", "--skip-image")
			left, _ := os.ReadDir(dir)
			equal(t, "the files left", len(left), 0)
			options.SkipImages = []string{from.host + "/absent"}
			path, saved := save(t, release, options)
			equal(t, "warnings", slices.Concat(saved.Warnings, saved.Unsigned, saved.BeyondRules), nil)
			_, again := save(t, release, options)
			equal(t, "the digest of a second save", again.Digest, saved.Digest)

			eachFile(t, path, func(name string, data []byte) {
				if bytes.Contains(data, []byte("outside-")) {
					t.Errorf("%s holds what belongs to the first hub: %s", name, data)
				}
				must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
				must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
			})
			index, err := layout.ImageIndexFromPath(dir)
			must(t, err)
			unpacked, err := index.ImageIndex(web.Digest)
			must(t, err)
			must(t, validate.Index(unpacked))

			hub := &testHub{}
			_, err = to.load(path, hub, LoadOptions{DryRun: true})
			must(t, err)
			equal(t, "what a dry run wrote", to.count("P", "")+len(hub.releases), 0)
			loaded, err := to.load(path, hub, LoadOptions{})
			must(t, err)
			want := releaseOf(v1alpha1.ChartSource{Chart: "oci://" + to.copyOf(from, "charts/app").Context().Name(), Digest: release.Spec.Helm.Digest})
			want.Spec.UpgradeFrom = release.Spec.UpgradeFrom
			equal(t, "the releases", hub.releases, []v1alpha1.AddOnRelease{want})
			equal(t, "writes outside the prefix", to.count("P", ""), to.count("P", "/v2/inside/"))
			for path, digest := range map[string]v1.Hash{
				"web:1": web.Digest, "job@" + old.Digest.String(): old.Digest, "extra:latest": extra.Digest, "charts/app:1.0.0": subject.Digest,
				"charts/app:" + signatureTag(chartDigest): signature.Digest, "web:" + signatureTag(web.Digest.String()): webSignature.Digest,
			} {
				equal(t, path, digestAt(t, to.copyOf(from, path)), digest)
			}
			copied, err := remote.Index(to.copyOf(from, "web:1"))
			must(t, err)
			must(t, validate.Index(copied))
			referrers, err := remote.Referrers(to.copyOf(from, "charts/app@"+chartDigest).(name.Digest))
			must(t, err)
			listed, err := referrers.IndexManifest()
			must(t, err)
			if len(listed.Manifests) != 1 || listed.Manifests[0].Digest != referrerDigest {
				t.Errorf("the chart's referrers are %v, want %s", listed.Manifests, referrerDigest)
			}
			equal(t, "faults of the rules", len(patch.CheckImages(loaded.Rules, nil)), 0)
			equal(t, "where the rules lead from", patch.Origins(to.copyOf(from, "web").Context().Name(), loaded.Rules), []string{from.host + "/web"})

			to.reset(nil)
			loaded, err = to.load(path, hub, LoadOptions{})
			must(t, err)
			equal(t, "uploads, releases and warnings of a second load", []int{to.count("PATCH", ""), int(loaded.Uploaded), len(loaded.Created), len(loaded.Warnings)}, []int{0, 0, 0, 0})
		})
	}
}

func TestAChartOfARepositoryKeepsItsArchiveAndProvenance(t *testing.T) {
	archive, provenance := packChart(t, ""), []byte("-----BEGIN PGP SIGNED MESSAGE-----\n")
	files := map[string][]byte{"/Stable/index.yaml": []byte("entries: {app: [{version: 1.0.0, urls: [app.tgz]}]}"), "/Stable/app.tgz": archive, "/Stable/app.tgz.prov": provenance}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(files[r.URL.Path]) }))
	defer server.Close()
	release := releaseOf(v1alpha1.ChartSource{Repository: server.URL + "/Stable/", Chart: "app", Digest: v1alpha1.Digest(describe("", archive).Digest.String())})
	path, saved := save(t, release, SaveOptions{})
	equal(t, "unsigned", saved.Unsigned, nil)
	to, hub := newRegistry(t, false), &testHub{}
	_, err := to.load(path, hub, LoadOptions{})
	must(t, err)
	source := hub.releases[0].Spec.Helm.ChartSource
	pulled, err := registry.Pull(t.Context(), source, "1.0.0", registry.Credentials{})
	must(t, err)
	equal(t, "the archive", pulled, archive)
	stored, err := remote.Get(to.reference(strings.TrimPrefix(source.Chart, "oci://"+to.host+"/") + ":1.0.0"))
	must(t, err)
	_, blobs, err := parts(registry.Manifest{Type: stored.MediaType, Data: stored.Manifest})
	must(t, err)
	equal(t, "the tag has the provenance", registry.HasProvenance(blobs), true)
	found, err := registry.NewClient().Signatures(t.Context(), source, "1.0.0", registry.Credentials{}, registry.SignatureKinds{Provenance: true})
	must(t, err)
	equal(t, "the provenance that a hub finds", found.Provenance, provenance)

	loaded, err := to.load(path, &testHub{releases: []v1alpha1.AddOnRelease{release}}, LoadOptions{})
	must(t, err)
	if len(loaded.Existing) != 1 || len(loaded.Warnings) != 1 || !strings.Contains(loaded.Warnings[0], "keeps its own address") {
		t.Errorf("on the hub that it came from: %+v", loaded)
	}
}

func TestAnIndexThatLeadsToARegistryBringsItsSignatures(t *testing.T) {
	from, archive := newRegistry(t, true), packChart(t, "")
	stored := from.publish(archive).Spec.Helm.ChartSource
	from.push("charts/app:"+signatureTag(string(stored.Digest)), randomImage(t, 1))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "entries: {app: [{version: 1.0.0, urls: ['%s:1.0.0']}]}", stored.Chart)
	}))
	defer server.Close()
	_, saved := save(t, releaseOf(v1alpha1.ChartSource{Repository: server.URL, Chart: "app", Digest: v1alpha1.Digest(describe("", archive).Digest.String())}), SaveOptions{})
	equal(t, "the source", saved.Releases[0].Spec.Helm.ChartSource, stored)
	equal(t, "signatures", saved.Count(KindAttachment), 1)
}

func TestBothGoOnAfterAnInterruption(t *testing.T) {
	from, to := newRegistry(t, true), newRegistry(t, true)
	image := randomImage(t, 12)
	from.push("web:1", image)
	release := from.publish(packChart(t, podOf(from.host+"/web:1")))
	whole, _ := save(t, release, SaveOptions{})
	failAfter := func(n int32, method, text string, fail func(http.ResponseWriter)) func(http.ResponseWriter, *http.Request) bool {
		var seen atomic.Int32
		return func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != method || !strings.Contains(r.URL.Path, text) || seen.Add(1) <= n {
				return false
			}
			fail(w)
			return true
		}
	}
	cutOff := func(w http.ResponseWriter) {
		_, _ = w.Write([]byte("the start of a layer"))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}

	path := filepath.Join(t.TempDir(), "bundle.tar")
	from.reset(failAfter(8, "GET", "/web/blobs/", cutOff))
	_, err := Save(t.Context(), selectionOf(t, release), path, SaveOptions{Observe: ignore})
	refused(t, err, "cut off", "run the command again")
	if _, err := os.Stat(path); err == nil {
		t.Fatal("an unfinished bundle has its final name")
	}
	_, err = to.load(path+".partial", &testHub{}, LoadOptions{})
	refused(t, err, "bundle.tar.partial is")
	// The first blob is finished, and the disk then loses a byte of it.
	partial, err := os.OpenFile(path+".partial", os.O_WRONLY, 0)
	must(t, err)
	_, err = partial.WriteAt([]byte("x"), blockSize)
	must(t, errors.Join(err, partial.Close()))
	from.reset(nil)
	var last Progress
	saved, err := Save(t.Context(), selectionOf(t, release), path, SaveOptions{Observe: func(p Progress) { last = p }})
	must(t, err)
	if downloads := from.count("GET", "/web/blobs/"); downloads > 13-(8-transfers+1) || saved.Kept == 0 || last.Done != last.Total {
		t.Errorf("downloaded %d of 13 blobs again, kept %d bytes, and ended at %+v", downloads, saved.Kept, last)
	}
	got, errGot := os.ReadFile(path)
	want, errWant := os.ReadFile(whole)
	must(t, errors.Join(errGot, errWant))
	equal(t, "the file is that of an undisturbed save", bytes.Equal(got, want), true)

	hub := &testHub{}
	unavailable := func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) }
	to.reset(failAfter(8, "PATCH", "", unavailable))
	_, err = to.load(path, hub, LoadOptions{})
	refused(t, err, "503", "No release was created")
	equal(t, "releases and manifests", len(hub.releases)+to.count("PUT", "/manifests/"), 0)
	var failed atomic.Bool
	to.reset(func(w http.ResponseWriter, r *http.Request) bool {
		once := r.Method == http.MethodPatch && !failed.Swap(true)
		if once {
			unavailable(w)
		}
		return once
	})
	_, err = to.load(path, hub, LoadOptions{Connection: Connection{Retries: 1}})
	must(t, err)
	if uploads := to.count("PATCH", ""); uploads > 15+1-(8-transfers+1) || len(hub.releases) != 1 {
		t.Errorf("made %d uploads for 15 blobs, and %d releases", uploads, len(hub.releases))
	}
	copied, err := remote.Image(to.copyOf(from, "web:1"))
	must(t, err)
	must(t, validate.Image(copied))
}

func TestADamagedBundleIsRefused(t *testing.T) {
	from := newRegistry(t, true)
	from.push("web:1", randomImage(t, 2))
	path, saved := save(t, from.publish(packChart(t, podOf(from.host+"/web:1"))), SaveOptions{})
	whole, err := os.ReadFile(path)
	must(t, err)
	open := func(data []byte, digest v1alpha1.Digest) error {
		damaged := filepath.Join(t.TempDir(), "damaged.tar")
		must(t, os.WriteFile(damaged, data, 0o600))
		file, err := Open(t.Context(), damaged, digest, ignore)
		if err == nil {
			file.Close()
		}
		return err
	}
	repack := func(edit func(name string, data []byte) []byte) []byte {
		var out bytes.Buffer
		writer := tar.NewWriter(&out)
		eachFile(t, path, func(name string, data []byte) {
			if data = edit(name, data); data != nil {
				must(t, writer.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(data))}))
				_, err := writer.Write(data)
				must(t, err)
			}
		})
		must(t, writer.Close())
		return out.Bytes()
	}
	must(t, open(repack(func(_ string, data []byte) []byte { return data }), saved.Digest))
	refused(t, open(whole, "sha256:other"), "has the digest "+string(saved.Digest))
	refused(t, open([]byte("some text"), ""), "is no bundle")
	refused(t, open(bytes.Replace(whole, []byte(`ref.name":"`+from.host+"/web:1"), []byte(`ref.name":"`+from.host+"/web:2"), 1), ""), "index.json differs")
	for size := blockSize; size < len(whole)-3*blockSize; size += 300 {
		refused(t, open(whole[:size], ""), "truncated or altered")
	}
	eachFile(t, path, func(victim string, _ []byte) {
		for how, damage := range map[string]func([]byte) []byte{
			"removed": func([]byte) []byte { return nil },
			"changed": func(data []byte) []byte { data[len(data)-1] ^= 1; return data },
		} {
			err := open(repack(func(name string, data []byte) []byte {
				if name == victim {
					return damage(data)
				}
				return data
			}), "")
			if err == nil || !strings.Contains(err.Error(), "truncated or altered") {
				t.Errorf("with %s %s: %v", victim, how, err)
			}
		}
	})
}

func TestNamesStayBelowThePrefix(t *testing.T) {
	for repository, want := range map[string]string{
		"docker.io/library/nginx": "docker.io/library/nginx", "registry:5000/a/b": "registry_5000/a/b", "[::1]:5000/a": "1_5000/a",
		"../a": "", "quay.io/../../a": "", "quay.io/a/..": "", "quay.io//a": "", "/a": "", "quay.io": "", "quay.io/": "", "quay.io/a/": "",
		"quay.io/%2e%2e/a": "", "quay.io/a?b": "", "quay.io/a#b": "", "quay.io/a:b": "", "user@quay.io/a": "", `quay.io/a\..\b`: "", "quay.io/a\n": "",
	} {
		got, err := below("oci://inside.example/p", repository)
		if (err != nil) != (want == "") || (err == nil && got != "oci://inside.example/p/"+want) {
			t.Errorf("%q gives %q, %v; want %q", repository, got, err, want)
		}
	}
	for _, entry := range []Entry{
		{Kind: KindImage, Repository: "quay.io/../a"}, {Kind: KindImage, Repository: "quay.io/a", Tag: "../../b/manifests/1"},
		{Kind: KindAttachment, Repository: "quay.io/a", Tag: "1.0.0"}, {Kind: KindReferrer, Repository: "quay.io/a", Tag: "1.0.0"}, {Kind: "Other", Repository: "quay.io/a"},
	} {
		refused(t, (&Inventory{Entries: []Entry{entry}}).check(), "no valid name")
	}
	elsewhere := releaseOf(v1alpha1.ChartSource{Chart: "oci://elsewhere.example/app"})
	refused(t, (&Inventory{Releases: []Release{{Spec: elsewhere.Spec}}}).check(), "lacks the chart of app 1.0.0")
	for _, to := range []string{"inside.example/p", "oci://", "oci://user:password@inside.example", "oci://inside.example/p/..", "oci://inside.example/p:1", "oci://inside.example/P"} {
		_, err := ParseTarget(to)
		refused(t, err, "--to is not an OCI address")
	}
}

func TestTheAddressOfAChartRepositoryBecomesAPath(t *testing.T) {
	source := v1alpha1.ChartSource{Repository: "https://Charts.example:8443/~team/a%2Fb/../v1.2/index.yaml", Chart: "my_app"}
	equal(t, "the name", repositoryOf(source), "charts.example:8443/team/a-2fb/v1.2/my_app")
}

func TestOtherContentIsNotReplaced(t *testing.T) {
	from, to := newRegistry(t, true), newRegistry(t, true)
	web := from.push("web:1", randomImage(t, 1))
	signatures := "web:" + signatureTag(web.Digest.String())
	from.push(signatures, randomImage(t, 1))
	release := from.publish(packChart(t, podOf(from.host+"/web:1")))
	path, _ := save(t, release, SaveOptions{})
	for cause, edit := range map[string]func(*v1alpha1.AddOnReleaseSpec){
		"with the digest sha256:other": func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Digest = "sha256:other" },
		"no digest yet":                func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Digest = "" },
		"other helm.values":            func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Values = &runtime.RawExtension{Raw: []byte(`{"a": 1}`)} },
		"another helm.namespace":       func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Namespace = "other" },
		"no Helm release":              func(s *v1alpha1.AddOnReleaseSpec) { s.Helm = nil },
	} {
		existing := release.DeepCopy()
		edit(&existing.Spec)
		_, err := to.load(path, &testHub{releases: []v1alpha1.AddOnRelease{*existing}}, LoadOptions{Overwrite: true})
		refused(t, err, "app 1.0.0, as the release app-1.0.0", cause)
	}
	_, err := to.load(path, &testHub{refusal: errors.New("forbidden")}, LoadOptions{})
	refused(t, err, "creating the release app-1.0.0: forbidden")
	equal(t, "requests to the registry", to.count("", ""), 0)

	must(t, remote.Write(to.copyOf(from, "web:1"), randomImage(t, 1)))
	must(t, remote.Write(to.copyOf(from, signatures), randomImage(t, 2)))
	to.reset(nil)
	hub := &testHub{}
	_, err = to.load(path, hub, LoadOptions{})
	refused(t, err, "other content under "+to.copyOf(from, "web:1").Name(), "--overwrite")
	equal(t, "writes", to.count("P", "")+len(hub.releases), 0)
	for range 2 {
		_, err = to.load(path, hub, LoadOptions{Overwrite: true})
		must(t, err)
		equal(t, "the image", digestAt(t, to.copyOf(from, "web:1")), web.Digest)
		joined, err := remote.Image(to.copyOf(from, signatures))
		must(t, err)
		manifest, err := joined.Manifest()
		must(t, err)
		equal(t, "signatures, of both sides", len(manifest.Layers), 3)
	}
}

func TestWhatCannotBeSaved(t *testing.T) {
	for cause, edit := range map[string]func(*v1alpha1.AddOnReleaseSpec){
		"look like secrets, which a bundle never holds: password": func(s *v1alpha1.AddOnReleaseSpec) {
			s.Helm.Values = &runtime.RawExtension{Raw: []byte(`{"password": "correct-horse-battery"}`)}
		},
		"no digest yet":     func(s *v1alpha1.AddOnReleaseSpec) { s.Helm.Digest = "" },
		"no Helm release":   func(s *v1alpha1.AddOnReleaseSpec) { s.Helm = nil },
		"no release offers": func(s *v1alpha1.AddOnReleaseSpec) { s.Version = "2.0.0" },
	} {
		release := releaseOf(v1alpha1.ChartSource{Chart: "oci://outside.example/app", Digest: "sha256:0"})
		edit(&release.Spec)
		refused(t, NewSelection([]v1alpha1.AddOnRelease{release}).AddRelease("app", "1.0.0"), cause)
	}
	path := filepath.Join(t.TempDir(), "bundle.tar")
	first, err := createArchive(path)
	must(t, err)
	defer first.close()
	_, err = createArchive(path)
	refused(t, err, "another command is writing")
	_, err = createArchive(t.TempDir())
	refused(t, err, "no regular file")
}

func TestImagesOfAProfile(t *testing.T) {
	archive := packChart(t, podOf(`web:{{ .Values.tag }}`, `hook:{{ ternary "up" "new" .Release.IsUpgrade }}`, "auto")+"  - {name: op, image: 'op:1', args: ['--worker-image=worker:1']}\n")
	var p v1alpha1.AddOnProfile
	must(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: stores}
spec:
  clusters: {all: true}
  images: [{from: docker.io, to: inside.example/docker.io}]
  addOns:
  - {name: ocm, version: 1.0.0}
  - name: app
    version: 1.0.0
    values: {tag: "${{ cluster.labels.tag }}"}
    patches: [{target: {kind: Pod}, patch: '[{op: add, path: /spec/containers/-, value: {name: side, image: "sidecar:1"}}]'}]
    overrides:
    - {name: ships, clusters: {labelSelector: {matchLabels: {kind: ship}}}, values: {tag: ship}, secrets: [{name: token, key: values.yaml}]}
`), &p))
	cluster := func(tag string) clusterv1.ManagedCluster {
		return clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: tag, Labels: map[string]string{"tag": tag}}}
	}
	selection := NewSelection([]v1alpha1.AddOnRelease{
		releaseOf(v1alpha1.ChartSource{Chart: "oci://outside.example/app", Digest: "sha256:0"}),
		{ObjectMeta: metav1.ObjectMeta{Name: "ocm-1.0.0"}, Spec: v1alpha1.AddOnReleaseSpec{AddOn: "ocm", Version: "1.0.0"}},
	})
	must(t, selection.AddProfile(&p, []clusterv1.ManagedCluster{cluster("a"), cluster("b"), cluster("b"), {}}))
	equal(t, "warnings", selection.Warnings, []string{"left out ocm 1.0.0, since a bundle holds only Helm releases"})
	c := selection.chosen[0]
	equal(t, "renderings", len(c.settings), 3)
	found, err := c.findImages(t.Context(), archive)
	must(t, err)
	equal(t, "images", sets.List(found.all), []string{"hook:new", "hook:up", "op:1", "sidecar:1", "web:a", "web:b", "web:ship", "worker:1"})
	equal(t, "beyond the rules", sets.List(found.beyondRules), []string{"worker:1"})
	refused(t, errors.New(strings.Join(c.doubts, "; ")), "cannot be worked out", "from Secrets", "placeholder")
}
