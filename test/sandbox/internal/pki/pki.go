// Package pki issues a sandbox's certificates. Keys are ECDSA, which costs
// nothing to generate, and servers are certified for loopback alone.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Lifetime is how long a sandbox's credentials last.
const Lifetime = 365 * 24 * time.Hour

// Pair is a certificate and its private key, both in PEM.
type Pair struct {
	Cert, Key []byte
}

// Files holds the paths of a Pair on disk.
type Files struct {
	Cert, Key string
}

// Write stores the pair as name.crt and name.key in dir, which it creates.
func (p Pair) Write(dir, name string) (Files, error) {
	files := Files{Cert: filepath.Join(dir, name+".crt"), Key: filepath.Join(dir, name+".key")}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Files{}, err
	}
	return files, errors.Join(os.WriteFile(files.Cert, p.Cert, 0o600), os.WriteFile(files.Key, p.Key, 0o600))
}

// Authority is a self-signed certificate authority.
type Authority struct {
	Pair
	signer tls.Certificate
}

// NewAuthority creates an authority with the given common name.
func NewAuthority(name string) (*Authority, error) {
	pair, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	signer, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return nil, fmt.Errorf("load the authority %s: %w", name, err)
	}
	return &Authority{Pair: pair, signer: signer}, nil
}

// Server issues a certificate for a server on loopback.
func (a *Authority) Server(name string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, a)
}

// Client issues a certificate that Kubernetes reads as this user in these groups.
func (a *Authority) Client(user string, groups ...string) (Pair, error) {
	return issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a)
}

// MutualTLS configures a server that admits only this authority's clients.
func (a *Authority) MutualTLS(server Pair) (*tls.Config, error) {
	cert, err := tls.X509KeyPair(server.Cert, server.Key)
	if err != nil {
		return nil, fmt.Errorf("load a server certificate: %w", err)
	}
	clients := x509.NewCertPool()
	clients.AddCert(a.signer.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}, nil
}

// issue signs cert for a new key. With no issuer, the certificate signs itself.
func issue(cert *x509.Certificate, issuer *Authority) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, fmt.Errorf("generate a key: %w", err)
	}
	cert.KeyUsage |= x509.KeyUsageDigitalSignature
	cert.NotBefore = time.Now().Add(-time.Hour)
	cert.NotAfter = time.Now().Add(Lifetime)
	parent, parentKey := cert, any(key)
	if issuer != nil {
		parent, parentKey = issuer.signer.Leaf, issuer.signer.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), parentKey)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate for %s: %w", cert.Subject.CommonName, err)
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return Pair{}, fmt.Errorf("encode a key: %w", err)
	}
	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}, nil
}
