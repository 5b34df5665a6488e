package signtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"
	"github.com/go-openapi/runtime"
	"github.com/sigstore/rekor/pkg/generated/models"
	"github.com/sigstore/rekor/pkg/types"
	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// Issuer is the OIDC issuer in every certificate of a [Sigstore].
const Issuer = "https://issuer.example"

// Sigstore is an instance of the test's own, on loopback: a certificate authority that believes any token,
// a transparency log and a timestamp authority.
type Sigstore struct {
	workspace
	// TrustedRoot is the content of its trusted_root.json.
	TrustedRoot []byte

	url       string
	authority *x509.Certificate
	key       *ecdsa.PrivateKey
	log       *ca.VirtualSigstore
	// stamper is the timestamp authority's certificate, which is for the same key.
	stamper *x509.Certificate
}

// NewSigstore starts an instance.
func NewSigstore(t testing.TB) *Sigstore {
	t.Helper()
	s := &Sigstore{workspace: newWorkspace(t, "cosign")}
	var err error
	s.authority, s.key, err = ca.GenerateRootCa()
	must(t, err)
	s.stamper, err = ca.GenerateTSALeafCert(time.Now().Add(-time.Minute), s.key, s.authority, s.key)
	must(t, err)
	s.log, err = ca.NewVirtualSigstore()
	must(t, err)

	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(http.ResponseWriter, *http.Request) error{
		"POST /api/{version}/signingCert": s.issue, "POST /api/v1/log/entries": s.append, "POST /api/v1/timestamp": s.stamp,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
			}
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL

	since := time.Now().Add(-time.Hour)
	logs := s.log.RekorLogs()
	for id, log := range logs {
		log.BaseURL = s.url
		log.ID, err = hex.DecodeString(id)
		must(t, err)
	}
	trusted, err := root.NewTrustedRoot(root.TrustedRootMediaType01,
		[]root.CertificateAuthority{&root.FulcioCertificateAuthority{Root: s.authority, URI: s.url, ValidityPeriodStart: since}}, nil,
		[]root.TimestampingAuthority{&root.SigstoreTimestampingAuthority{Root: s.authority, Leaf: s.stamper, URI: s.url, ValidityPeriodStart: since}}, logs)
	must(t, err)
	s.TrustedRoot, err = trusted.MarshalJSON()
	must(t, err)
	s.write("trusted_root.json", s.TrustedRoot)
	service := func(path string) string {
		return fmt.Sprintf(`[{"url": %q, "majorApiVersion": 1, "operator": "test", "validFor": {"start": %q}}]`, s.url+path, since.UTC().Format(time.RFC3339))
	}
	s.write("signing_config.json", fmt.Appendf(nil, `{
		"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json", "caUrls": %s,
		"rekorTlogUrls": %[1]s, "rekorTlogConfig": {"selector": "ANY"}, "tsaUrls": %s, "tsaConfig": {"selector": "ANY"}
	}`, service(""), service("/api/v1/timestamp")))
	return s
}

// Sign signs a [Reference] in a registry on loopback, as the owner of an email address.
func (s *Sigstore) Sign(reference string, format Format, email string) {
	s.t.Helper()
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "sub": %q, "email": %[2]q, "email_verified": true}`, Issuer, email)
	s.write("token", []byte(encode([]byte(`{"alg": "RS256"}`))+"."+encode(claims)+"."+encode([]byte("unchecked"))))
	args := []string{"sign", "--yes", format.flag(), "--identity-token=token", reference}
	if format == Bundle {
		args = append(args, "--signing-config=signing_config.json", "--trusted-root=trusted_root.json")
	} else {
		args = append(args, "--use-signing-config=false", "--fulcio-url="+s.url, "--rekor-url="+s.url, "--timestamp-server-url="+s.url+"/api/v1/timestamp", "--insecure-skip-verify")
	}
	s.run("cosign", args...)
}

// issue answers either version of Fulcio's API with a certificate for the token's address.
func (s *Sigstore) issue(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		PublicKey        struct{ Content []byte }
		PublicKeyRequest struct{ PublicKey struct{ Content string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	key, err := cryptoutils.UnmarshalPEMToPublicKey(append(request.PublicKey.Content, request.PublicKeyRequest.PublicKey.Content...))
	if err != nil {
		return err
	}
	var token struct{ Email string }
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization"), ".")[1])
	if err != nil {
		return err
	}
	if err := json.Unmarshal(claims, &token); err != nil {
		return err
	}
	issuer, err := asn1.MarshalWithParams(Issuer, "utf8")
	if err != nil {
		return err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(1), EmailAddresses: []string{token.Email}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: certificate.OIDIssuerV2, Value: issuer}},
	}, s.authority, key, s.key)
	if err != nil {
		return err
	}
	leafPEM, rootPEM := cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, leaf), cryptoutils.PEMEncode(cryptoutils.CertificatePEMType, s.authority.Raw)
	if r.PathValue("version") == "v1" {
		w.WriteHeader(http.StatusCreated)
		_, err = fmt.Fprintf(w, "%s%s", leafPEM, rootPEM)
	} else {
		_, err = fmt.Fprintf(w, `{"signedCertificateEmbeddedSct": {"chain": {"certificates": [%q, %q]}}}`, leafPEM, rootPEM)
	}
	return err
}

// append answers Rekor's API as a log that has this one entry.
func (s *Sigstore) append(w http.ResponseWriter, r *http.Request) error {
	proposed, err := models.UnmarshalProposedEntry(r.Body, runtime.JSONConsumer())
	if err != nil {
		return err
	}
	entry, err := types.CreateVersionedEntry(proposed)
	if err != nil {
		return err
	}
	body, err := types.CanonicalizeEntry(r.Context(), entry)
	if err != nil {
		return err
	}
	id, errID := s.log.RekorLogID()
	promised := tlog.RekorPayload{Body: base64.StdEncoding.EncodeToString(body), IntegratedTime: time.Now().Unix(), LogID: id}
	promise, errPromise := s.log.RekorSignPayload(promised)
	proof, errProof := s.log.GetInclusionProof(body)
	if err := errors.Join(errID, errPromise, errProof); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", *proof.RootHash)
	w.WriteHeader(http.StatusCreated)
	return json.NewEncoder(w).Encode(models.LogEntry{*proof.RootHash: {
		Body: promised.Body, IntegratedTime: &promised.IntegratedTime, LogID: &id, LogIndex: &promised.LogIndex,
		Verification: &models.LogEntryAnonVerification{SignedEntryTimestamp: promise, InclusionProof: proof},
	}})
}

// stamp answers a request of RFC 3161.
func (s *Sigstore) stamp(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	request, err := timestamp.ParseRequest(body)
	if err != nil {
		return err
	}
	response, err := (&timestamp.Timestamp{
		HashAlgorithm: request.HashAlgorithm, HashedMessage: request.HashedMessage, Nonce: request.Nonce, AddTSACertificate: request.Certificates,
		Time: time.Now(), Policy: asn1.ObjectIdentifier{1, 2, 3},
	}).CreateResponseWithOpts(s.stamper, s.key, crypto.SHA256)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/timestamp-reply")
	w.WriteHeader(http.StatusCreated)
	_, err = w.Write(response)
	return err
}
