package signature

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/google/go-containerregistry/pkg/name"
	ggcr "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/test/signtest"
)

const helloConfig = `{"name": "hello"}`

var (
	source       = v1alpha1.TrustSource{SecretRef: v1alpha1.SecretReference{Name: "trust"}}
	byKey        = v1alpha1.TrustedSigner{PublicKey: &source}
	byProvenance = v1alpha1.TrustedSigner{Provenance: &source}
	hello        = releaseOf("hello", "oci://registry.example/charts/hello")
)

func releaseOf(addOn, chart string) *v1alpha1.AddOnReleaseSpec {
	return &v1alpha1.AddOnReleaseSpec{AddOn: addOn, Helm: &v1alpha1.HelmDelivery{ChartSource: v1alpha1.ChartSource{Chart: chart}}}
}

// onlyForHello checks that signatures count for a release with the chart's name in its add-on or its address, and for no other.
func onlyForHello(t *testing.T, trust Trust, found registry.Signatures) {
	t.Helper()
	for release, counts := range map[*v1alpha1.AddOnReleaseSpec]bool{
		releaseOf("greeter", "oci://registry.example/hello/"): true, releaseOf("greeter", "Hello"): true,
		releaseOf("hello", "oci://registry.example/chart"): true, releaseOf("dns", "oci://registry.example/hello/dns"): false,
	} {
		if got := trust.Verify(release, found); (got.Signer != "") != counts || strings.Contains(got.Message, `for the chart "hello", not for dns`) == counts {
			t.Errorf("for %s from %s, got %+v", release.AddOn, release.Helm.Chart, got)
		}
	}
}

func trusting(signer v1alpha1.TrustedSigner, file string, content []byte) Trust {
	return NewTrust([]v1alpha1.TrustedSigner{signer}, Secrets{"trust": {file: content}})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is a registry. While referrersStatus is set, it is the answer of the referrers API.
type server struct {
	host            string
	referrersStatus atomic.Int32
	// config, while it is set, is served in place of each chart's. If it is empty, there is none.
	config atomic.Pointer[string]
}

func newServer(t *testing.T, referrersAPI bool) *server {
	s, handler := &server{}, ggcr.New(ggcr.Logger(log.New(io.Discard, "", 0)), ggcr.WithReferrersSupport(referrersAPI))
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := s.referrersStatus.Load(); status != 0 && strings.Contains(r.URL.Path, "/referrers/") {
			w.WriteHeader(int(status))
			return
		}
		if config := s.config.Load(); config != nil && strings.HasSuffix(r.URL.Path, string(digestOf([]byte(helloConfig)))) {
			if *config == "" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, *config)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listening.Close)
	s.host = listening.Listener.Addr().String()
	return s
}

func (s *server) push(t *testing.T, v v1alpha1.Version) (chart v1alpha1.ChartSource, reference string) {
	artifact, err := registry.NewArtifact([]byte(v), []byte(helloConfig))
	must(t, err)
	chart = v1alpha1.ChartSource{Chart: "oci://" + s.host + "/charts/hello", Digest: artifact.Digest()}
	must(t, registry.Push(t.Context(), chart, v, artifact, registry.Credentials{}))
	return chart, signtest.Reference(chart.Chart, chart.Digest)
}

// copyTo copies every tag to another path in a new registry.
func (s *server) copyTo(t *testing.T, referrersAPI bool) (chart string) {
	address := newServer(t, referrersAPI).host + "/mirror/hello"
	from, err := name.NewRepository(s.host + "/charts/hello")
	must(t, err)
	to, err := name.NewRepository(address)
	must(t, err)
	tags, err := remote.List(from)
	must(t, err)
	for _, tag := range tags {
		manifest, err := remote.Get(from.Tag(tag))
		must(t, err)
		must(t, remote.Push(to.Tag(tag), manifest))
	}
	return "oci://" + address
}

func fetch(t *testing.T, chart v1alpha1.ChartSource) registry.Signatures {
	t.Helper()
	found, err := registry.NewClient().Signatures(t.Context(), chart, "1.0.0", registry.Credentials{}, registry.SignatureKinds{Cosign: true, Provenance: true})
	must(t, err)
	return found
}

func signedBy(t *testing.T, trust Trust, found registry.Signatures, signer string) {
	t.Helper()
	if got := trust.Verify(hello, found); got.Reason != "" || !strings.HasPrefix(got.Signer, signer) || !trust.Stands(got) {
		t.Errorf("got %+v, want the signer %s", got, signer)
	}
}

func refused(t *testing.T, trust Trust, found registry.Signatures, reason v1alpha1.Reason, phrase string) {
	t.Helper()
	if got := trust.Verify(hello, found); got.Signer != "" || got.Reason != reason || !strings.Contains(got.Message, phrase) || !trust.Stands(got) {
		t.Errorf("got %+v, want %s with %q", got, reason, phrase)
	}
}

// readdressed returns signatures as someone who can push would offer them for another digest: as they are, and with the digest replaced in what was signed.
func readdressed(t *testing.T, found registry.Signatures, to v1alpha1.Digest) (copied, edited registry.Signatures) {
	copied, edited = registry.Signatures{Manifest: to, Cosign: found.Cosign}, registry.Signatures{Manifest: to, Cosign: slices.Clone(found.Cosign)}
	replace := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(found.Manifest[7:]), []byte(to[7:])) }
	for i, s := range edited.Cosign {
		var parsed struct{ DsseEnvelope struct{ Payload []byte } }
		must(t, json.Unmarshal(s.Content, &parsed))
		edited.Cosign[i].Content = replace(s.Content)
		if payload := parsed.DsseEnvelope.Payload; payload != nil {
			encode := base64.StdEncoding.AppendEncode
			edited.Cosign[i].Content = bytes.ReplaceAll(s.Content, encode(nil, payload), encode(nil, replace(payload)))
		}
	}
	return copied, edited
}

func TestCosignWithAKey(t *testing.T) {
	for title, c := range map[string]struct {
		format       signtest.Format
		referrersAPI bool
	}{"the .sig tag": {signtest.Tag, false}, "the referrers API": {signtest.Bundle, true}, "the fallback tag": {signtest.Bundle, false}} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			ours, theirs, s := signtest.NewKey(t), signtest.NewKey(t), newServer(t, c.referrersAPI)
			trust := trusting(byKey, "cosign.pub", ours.Public)
			chart, reference := s.push(t, "1.0.0")
			refused(t, trust, fetch(t, chart), v1alpha1.ReasonNotSigned, "no signature")
			theirs.Sign(reference, c.format)
			refused(t, trust, fetch(t, chart), v1alpha1.ReasonUntrustedSignature, "not made with a trusted key")
			ours.Sign(reference, c.format)
			found := fetch(t, chart)
			signedBy(t, trust, found, "key trust/cosign.pub")
			onlyForHello(t, trust, found)
			for _, config := range []string{"", "{}"} {
				s.config.Store(&config)
				if got := trust.Verify(hello, fetch(t, chart)); got.Signer != "" {
					t.Errorf("with the config %q in place of the chart's, got %+v", config, got)
				}
			}
			s.config.Store(nil)

			other, _ := s.push(t, "2.0.0")
			copied, edited := readdressed(t, found, other.Digest)
			refused(t, trust, copied, v1alpha1.ReasonUntrustedSignature, "for another digest")
			refused(t, trust, edited, v1alpha1.ReasonUntrustedSignature, "not made with a trusted key")

			// Neither a malformed signature, nor a broken key or signer, hides a good one.
			found.Cosign = append([]registry.CosignSignature{{Content: []byte("{")}, {IsBundle: true, Content: []byte("{}")}}, found.Cosign...)
			missing := v1alpha1.TrustedSigner{PublicKey: &v1alpha1.TrustSource{SecretRef: v1alpha1.SecretReference{Name: "missing"}}}
			signedBy(t, NewTrust([]v1alpha1.TrustedSigner{missing, byKey}, Secrets{"trust": {"a.pub": []byte("no key"), "b.pub": ours.Public}}), found, "key trust/b.pub")

			s.referrersStatus.Store(http.StatusServiceUnavailable)
			refused(t, trust, fetch(t, other), v1alpha1.ReasonRegistryUnavailable, "503")
			if c.referrersAPI {
				return
			}
			signedBy(t, trust, fetch(t, chart), "key trust/cosign.pub")
			s.referrersStatus.Store(http.StatusMethodNotAllowed)
			refused(t, trust, fetch(t, other), v1alpha1.ReasonNotSigned, "no signature")
			for _, referrersAPI := range []bool{false, true} {
				chart.Chart = s.copyTo(t, referrersAPI)
				signedBy(t, trust, fetch(t, chart), "key trust/cosign.pub")
			}
		})
	}
}

func TestOnlyTheNewestSignaturesAreRead(t *testing.T) {
	chart, _ := newServer(t, false).push(t, "1.0.0")
	const layerType = "application/vnd.dev.cosign.simplesigning.v1+json"
	var layers []v1.Layer
	for i := range registry.MaxSignatures + 2 {
		layers = append(layers, static.NewLayer(fmt.Append(nil, i), layerType))
	}
	image, err := mutate.AppendLayers(empty.Image, append(layers, static.NewLayer(make([]byte, registry.MaxSignatureBytes+1), layerType))...)
	must(t, err)
	tag, err := name.NewTag(fmt.Sprintf("%s:sha256-%s.sig", strings.TrimPrefix(chart.Chart, "oci://"), chart.Digest[7:]))
	must(t, err)
	must(t, remote.Write(tag, image))
	if found := fetch(t, chart); found.Unread != nil || len(found.Cosign) != registry.MaxSignatures || string(found.Cosign[0].Content) != "2" {
		t.Errorf("read %d signatures, and failed with %v", len(found.Cosign), found.Unread)
	}
}

func TestAnAttestationIsNoSignature(t *testing.T) {
	t.Parallel()
	key, s := signtest.NewKey(t), newServer(t, true)
	trust := trusting(byKey, "cosign.pub", key.Public)
	chart, reference := s.push(t, "1.0.0")
	key.Attest(reference)
	refused(t, trust, fetch(t, chart), v1alpha1.ReasonNotSigned, "no signature")

	// The annotation that says what a referrer is has no signature, so anyone can remove it.
	digest, err := name.NewDigest(reference)
	must(t, err)
	index, err := remote.Referrers(digest)
	must(t, err)
	referrers, err := index.IndexManifest()
	must(t, err)
	attestation, err := remote.Image(digest.Context().Digest(referrers.Manifests[0].Digest.String()))
	must(t, err)
	layers, err := attestation.Layers()
	must(t, err)
	blob, err := layers[0].Compressed()
	must(t, err)
	content, err := io.ReadAll(blob)
	must(t, errors.Join(err, blob.Close()))
	refused(t, trust, registry.Signatures{Manifest: chart.Digest, Cosign: []registry.CosignSignature{{IsBundle: true, Content: content}}},
		v1alpha1.ReasonUntrustedSignature, "an attestation is no signature")
}

func TestCosignKeyless(t *testing.T) {
	for _, format := range []signtest.Format{signtest.Tag, signtest.Bundle} {
		t.Run(string(format), func(t *testing.T) {
			t.Parallel()
			instance, s := signtest.NewSigstore(t), newServer(t, false)
			identity := func(issuer, subject, pattern string, root []byte) Trust {
				return trusting(v1alpha1.TrustedSigner{Keyless: &v1alpha1.KeylessSigner{Issuer: issuer, Subject: subject, SubjectPattern: pattern, TrustedRoot: source}}, "trusted_root.json", root)
			}
			const email, signer = "release@example.com", "release@example.com (https://issuer.example)"
			trust := identity(signtest.Issuer, email, "", instance.TrustedRoot)
			chart, reference := s.push(t, "1.0.0")
			instance.Sign(reference, format, "intern@example.com")
			refused(t, trust, fetch(t, chart), v1alpha1.ReasonUntrustedSignature, "intern@example.com")
			instance.Sign(reference, format, email)
			chart.Chart = s.copyTo(t, true)
			found := fetch(t, chart)
			signedBy(t, trust, found, signer)
			signedBy(t, identity(signtest.Issuer, "", `release@.*`, instance.TrustedRoot), found, signer)
			refused(t, identity(signtest.Issuer, "", `release@example|example\.com`, instance.TrustedRoot), found, v1alpha1.ReasonUntrustedSignature, "identity")
			refused(t, identity("https://other.example", email, "", instance.TrustedRoot), found, v1alpha1.ReasonUntrustedSignature, "issuer")
			_, edited := readdressed(t, found, digestOf(nil))
			refused(t, trust, edited, v1alpha1.ReasonUntrustedSignature, "refused")

			type parts = map[string]json.RawMessage
			rootWith := func(changed parts) Trust {
				var all parts
				must(t, json.Unmarshal(instance.TrustedRoot, &all))
				maps.Copy(all, changed)
				root, err := json.Marshal(all)
				must(t, err)
				return identity(signtest.Issuer, email, "", root)
			}
			var other parts
			must(t, json.Unmarshal(signtest.NewSigstore(t).TrustedRoot, &other))
			none := json.RawMessage("[]")
			signedBy(t, rootWith(parts{"tlogs": none}), found, signer)
			signedBy(t, rootWith(parts{"timestampAuthorities": none}), found, signer)
			for phrase, changed := range map[string]parts{
				"leaf certificate":             {"certificateAuthorities": other["certificateAuthorities"]},
				"log inclusion":                {"tlogs": other["tlogs"]},
				"verify timestamps":            {"tlogs": none, "timestampAuthorities": other["timestampAuthorities"]},
				"signed certificate timestamp": {"ctlogs": other["tlogs"]},
			} {
				refused(t, rootWith(changed), found, v1alpha1.ReasonUntrustedSignature, phrase)
			}
		})
	}
}

func TestHelmProvenance(t *testing.T) {
	t.Parallel()
	ours, theirs := signtest.NewPackager(t), signtest.NewPackager(t)
	trust := trusting(byProvenance, "pubring.gpg", ours.Keyring)
	const signer = "Packager <packager@example.com> (PGP "
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: hello, version: 1.0.0}"), 0o600))
	archive, address := ours.Package(dir), "oci://"+newServer(t, false).host+"/charts"
	content, err := os.ReadFile(archive)
	must(t, err)

	found := fetch(t, v1alpha1.ChartSource{Chart: address + "/hello", Digest: ours.Push(archive, address)})
	signedBy(t, trust, found, signer)
	onlyForHello(t, trust, found)
	var armored bytes.Buffer
	for _, keys := range [][]byte{theirs.Keyring, slices.Concat(theirs.Keyring, ours.Keyring)} {
		encoder, err := armor.Encode(&armored, openpgp.PublicKeyType, nil)
		must(t, err)
		_, err = encoder.Write(keys)
		must(t, errors.Join(err, encoder.Close()))
		armored.WriteString("\n")
	}
	signedBy(t, trusting(byProvenance, "keys.asc", armored.Bytes()), found, signer)
	refused(t, trusting(byProvenance, "pubring.gpg", theirs.Keyring), found, v1alpha1.ReasonUntrustedSignature, "unknown entity")
	found.Archive = []byte("other")
	refused(t, trust, found, v1alpha1.ReasonUntrustedSignature, "for another archive")
	found.Provenance = bytes.ReplaceAll(found.Provenance, []byte(digestOf(content)), []byte(digestOf(found.Archive)))
	refused(t, trust, found, v1alpha1.ReasonUntrustedSignature, "was refused")

	repository := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(archive))))
	t.Cleanup(repository.Close)
	listedAt := func(url string) v1alpha1.ChartSource {
		index := fmt.Sprintf("apiVersion: v1\nentries:\n  hello:\n  - {version: 1.0.0, urls: [%q]}\n", url)
		must(t, os.WriteFile(filepath.Join(filepath.Dir(archive), "index.yaml"), []byte(index), 0o600))
		return v1alpha1.ChartSource{Repository: repository.URL, Chart: "hello", Digest: digestOf(content)}
	}
	chart := listedAt(address + "/hello:1.0.0")
	signedBy(t, trust, fetch(t, chart), signer)
	chart.Digest = digestOf(nil)
	if _, err := registry.NewClient().Signatures(t.Context(), chart, "1.0.0", registry.Credentials{}, trust.Kinds()); registry.ReasonOf(err) != v1alpha1.ReasonInvalidChart {
		t.Errorf("for a signed manifest with another archive than the release's, got %v", err)
	}
	chart = listedAt("hello-1.0.0.tgz?download=1")
	signedBy(t, trust, fetch(t, chart), signer)
	must(t, os.Remove(archive+".prov"))
	refused(t, trust, fetch(t, chart), v1alpha1.ReasonNotSigned, "no provenance file")
}

func TestAnUnusableSignerIsNamedButNotQuoted(t *testing.T) {
	keyless := v1alpha1.TrustedSigner{Keyless: &v1alpha1.KeylessSigner{Issuer: "a", Subject: "b", TrustedRoot: source}}
	for phrase, trust := range map[string]Trust{
		"trust does not exist":       NewTrust([]v1alpha1.TrustedSigner{byKey}, nil),
		"has no key named *.pub":     trusting(byKey, "cosign.key", []byte("hunter2")),
		"is not a public key":        trusting(byKey, "cosign.pub", []byte("hunter2")),
		"is not an OpenPGP keyring":  trusting(byProvenance, "pubring.gpg", []byte("hunter2")),
		"is not a Sigstore trusted ": trusting(keyless, "trusted_root.json", []byte(`{"hunter2": 1}`)),
	} {
		refused(t, trust, registry.Signatures{}, v1alpha1.ReasonSignerUnusable, phrase)
		if text := trust.Verify(hello, registry.Signatures{}).Message; strings.Contains(text, "hunter2") {
			t.Errorf("the message quotes the Secret: %s", text)
		}
	}
}

func TestAnOutageIsNoVerdictAgainstAChart(t *testing.T) {
	oneMissing := NewTrust([]v1alpha1.TrustedSigner{byProvenance, byKey}, Secrets{"trust": {"a.pub": nil}})
	refused(t, oneMissing, registry.Signatures{Unread: errors.New("no answer")}, v1alpha1.ReasonRegistryUnavailable, "no answer")
}

func TestTheOrderOfSignaturesChangesNoVerdict(t *testing.T) {
	key, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	public, err := cryptoutils.MarshalPublicKeyToPEM(key)
	must(t, err)
	trust, found := trusting(byKey, "a.pub", public), registry.Signatures{Cosign: []registry.CosignSignature{{Content: []byte("{")}, {Content: []byte("{}")}}}
	first := trust.Verify(hello, found)
	slices.Reverse(found.Cosign)
	if second := trust.Verify(hello, found); *first != *second || first.Reason != v1alpha1.ReasonUntrustedSignature {
		t.Errorf("got %+v, and then %+v", first, second)
	}
}

func TestWhichChangesAVerdictOutlasts(t *testing.T) {
	before := trusting(byKey, "a.pub", []byte("a"))
	signed := &v1alpha1.SignatureVerdict{Signer: "key trust/a.pub", Policy: policy.SignersDigest(byKey), Keys: before.anchors[0].digest()}
	unsigned := before.Verify(hello, registry.Signatures{})
	for title, c := range map[string]struct {
		after            Trust
		signed, unsigned bool
	}{
		"a file that is no key": {NewTrust([]v1alpha1.TrustedSigner{byKey}, Secrets{"trust": {"a.pub": []byte("a"), "README": nil}}), true, true},
		"another key":           {NewTrust([]v1alpha1.TrustedSigner{byKey}, Secrets{"trust": {"a.pub": []byte("a"), "b.pub": nil}}), true, false},
		"another signer":        {NewTrust([]v1alpha1.TrustedSigner{byProvenance, byKey}, Secrets{"trust": {"a.pub": []byte("a")}}), true, false},
		"the key is replaced":   {after: trusting(byKey, "a.pub", []byte("b"))},
		"the Secret is deleted": {after: NewTrust([]v1alpha1.TrustedSigner{byKey}, nil)},
		"no signers":            {},
	} {
		if gotSigned, gotUnsigned := c.after.Stands(signed), c.after.Stands(unsigned); gotSigned != c.signed || gotUnsigned != c.unsigned {
			t.Errorf("%s: a signer stands: %t, a refusal stands: %t", title, gotSigned, gotUnsigned)
		}
	}
}
