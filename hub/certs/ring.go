package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// clockSkew is how far behind the hub's clock an API server's may be.
const clockSkew = time.Hour

// The keys of the Secret.
const (
	previousKey     = "previous.pem"
	currentKey      = "current.pem"
	nextKey         = "next.pem"
	trustedSinceKey = "next-trusted-since"
	// bundleKey has no private key, and is for clients such as Prometheus.
	bundleKey = "ca.crt"
)

// pair is a certificate with its key.
type pair struct {
	tls.Certificate
	encoded []byte
}

// parsePair returns nil for data that is absent or damaged, which is then replaced.
func parsePair(encoded []byte) *pair {
	certificate, err := tls.X509KeyPair(encoded, encoded)
	if err != nil {
		return nil
	}
	return &pair{Certificate: certificate, encoded: encoded}
}

// ring holds the certificates that are trusted. Only current is served. Any may be nil.
type ring struct {
	previous, current, next *pair
	// trustedSince is when every webhook was first seen to trust next; zero until then.
	trustedSince time.Time
}

func decodeRing(data map[string][]byte) ring {
	since, _ := time.Parse(time.RFC3339Nano, string(data[trustedSinceKey])) // if unreadable, the wait starts again
	return ring{previous: parsePair(data[previousKey]), current: parsePair(data[currentKey]), next: parsePair(data[nextKey]), trustedSince: since}
}

func (r ring) encode() map[string][]byte {
	data := map[string][]byte{bundleKey: r.bundle()}
	for key, p := range map[string]*pair{previousKey: r.previous, currentKey: r.current, nextKey: r.next} {
		if p != nil {
			data[key] = p.encoded
		}
	}
	if !r.trustedSince.IsZero() {
		data[trustedSinceKey] = []byte(r.trustedSince.UTC().Format(time.RFC3339Nano))
	}
	return data
}

// bundle returns what the webhooks must trust.
func (r ring) bundle() []byte {
	var bundle []byte
	for _, p := range []*pair{r.previous, r.current, r.next} {
		if p != nil {
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Leaf.Raw})...)
		}
	}
	return bundle
}

// policy says which certificates are wanted, and when they change.
type policy struct {
	host     string
	lifetime time.Duration
}

// advance returns the ring after at most one step of a rotation. trusted says
// whether every webhook has r's bundle.
func (p policy) advance(r ring, trusted bool, now time.Time) (_ ring, err error) {
	if !p.usable(r.next, now) {
		r.next = nil
	}
	if r.next == nil || !trusted {
		r.trustedSince = time.Time{}
	}
	switch {
	case !p.usable(r.current, now):
		// Requests are being refused already, so there is nothing to wait for.
		if r = (ring{current: r.next}); r.current == nil {
			r.current, err = p.issue(now)
		}
	case r.next == nil:
		if r.current.Leaf.NotAfter.Sub(now) < p.lifetime*2/3 {
			r.next, err = p.issue(now)
		}
	case !trusted:
	case r.trustedSince.IsZero():
		r.trustedSince = now
	case now.Sub(r.trustedSince) >= p.lifetime/10:
		r = ring{previous: r.current, current: r.next}
	}
	return r, err
}

func (p policy) usable(candidate *pair, now time.Time) bool {
	return candidate != nil && !now.Before(candidate.Leaf.NotBefore) && now.Before(candidate.Leaf.NotAfter) &&
		candidate.Leaf.VerifyHostname(p.host) == nil
}

func (p policy) issue(now time.Time) (*pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: ServiceName},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(p.lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(p.host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{p.host}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", p.host, err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a key: %w", err)
	}
	encoded := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
	certificate, err := tls.X509KeyPair(encoded, encoded)
	if err != nil {
		return nil, fmt.Errorf("load the new certificate: %w", err)
	}
	return &pair{Certificate: certificate, encoded: encoded}, nil
}
