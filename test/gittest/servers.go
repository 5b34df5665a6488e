package gittest

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
)

// Secret returns the data of a Secret that opens every address, and the forges.
func (s *Server) Secret() map[string][]byte {
	return map[string][]byte{
		"token":       []byte(s.Token),
		"ca.crt":      pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.https.Certificate().Raw}),
		"identity":    bytes.Clone(s.identity),
		"known_hosts": bytes.Clone(s.knownHosts),
	}
}

func (s *Server) serveHTTP() {
	s.http = httptest.NewServer(http.HandlerFunc(s.handle))
	s.t.Cleanup(s.http.Close)

	// Each server has a certificate of its own, so that one's CA does not open another.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	s.must(err)
	s.https = httptest.NewUnstartedServer(http.HandlerFunc(s.handle))
	s.https.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	s.https.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.https.StartTLS()
	s.t.Cleanup(s.https.Close)
	s.HTTPURL, s.HTTPSURL = s.http.URL+repositoryPath, s.https.URL+repositoryPath
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	if forge := s.forgeAt(r.URL.Path); forge != nil {
		forge.serve(w, r)
		return
	}
	if _, password, _ := r.BasicAuth(); password != s.Token && r.Header.Get("Authorization") != "Bearer "+s.Token {
		// It echoes what it was given, as careless servers do.
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "not valid: "+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	if r.Method == http.MethodPost {
		s.requested(path.Base(r.URL.Path))
	}
	(&cgi.Handler{
		Path: s.git, Args: []string{"http-backend"}, Dir: s.root, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
		Env: append(s.environment(), "GIT_PROJECT_ROOT="+s.root, "GIT_HTTP_EXPORT_ALL=1"),
	}).ServeHTTP(w, r)
}

// listen calls serve for each connection on a new loopback port, and returns its address.
func (s *Server) listen(serve func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				stop := context.AfterFunc(s.t.Context(), func() { _ = conn.Close() })
				defer stop()
				serve(conn)
				_ = conn.Close()
			})
		}
	})
	s.t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func (s *Server) serveSSH() {
	_, userKey, err := ed25519.GenerateKey(nil)
	s.must(err)
	user, err := ssh.NewSignerFromKey(userKey)
	s.must(err)
	block, err := ssh.MarshalPrivateKey(userKey, "")
	s.must(err)
	s.identity = pem.EncodeToMemory(block)

	// As on real servers there are several host keys. Only the one that clients like less is known.
	_, knownKey, err := ed25519.GenerateKey(nil)
	s.must(err)
	known, err := ssh.NewSignerFromKey(knownKey)
	s.must(err)
	otherKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.must(err)
	other, err := ssh.NewSignerFromKey(otherKey)
	s.must(err)

	server := &sshserver.Server{
		HostSigners:     []sshserver.Signer{other, known},
		ChannelHandlers: sshserver.DefaultChannelHandlers,
		PublicKeyHandler: func(ctx sshserver.Context, key sshserver.PublicKey) bool {
			return ctx.User() == "git" && sshserver.KeysEqual(key, user.PublicKey())
		},
		Handler: func(session sshserver.Session) {
			args, status := session.Command(), 1
			if len(args) == 2 && (args[0] == uploadPack || args[0] == receivePack) {
				dir := filepath.Join(s.root, filepath.Clean("/"+args[1]))
				if s.pipe(session, session.Stderr(), args[0], strings.TrimPrefix(args[0], "git-"), dir) == nil {
					status = 0
				}
			}
			_ = session.Exit(status)
		},
	}
	address := s.listen(server.HandleConn)
	s.knownHosts = []byte(knownhosts.Line([]string{address}, known.PublicKey()) + "\n")
	s.SSHURL = "ssh://git@" + address + repositoryPath
}

func (s *Server) serveDaemon() {
	s.DaemonURL = "git://" + s.listen(func(conn net.Conn) {
		_ = s.pipe(conn, nil, "", "daemon", "--inetd", "--log-destination=none", "--export-all", "--enable=receive-pack", "--base-path="+s.root)
	}) + repositoryPath
}

// pipe runs git for a client. With no service, the client's first line names it.
func (s *Server) pipe(client io.ReadWriter, stderr io.Writer, service string, args ...string) error {
	cmd := s.command(s.t.Context(), args...)
	cmd.Stdout, cmd.Stderr = client, stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer func() { _ = stdin.Close() }()
		buffer := make([]byte, 4096)
		var seen []byte
		for reported := false; ; {
			n, err := client.Read(buffer)
			if !reported {
				seen = append(seen, buffer[:n]...)
				if service == "" && bytes.Contains(seen, []byte("\x00host=")) {
					service, _, _ = strings.Cut(string(seen[4:]), " ")
				}
				// A request names an object that is wanted, or a ref to change.
				if reported = bytes.Contains(seen, []byte("want ")) || bytes.Contains(seen, []byte(" refs/")); reported {
					s.requested(service)
				}
			}
			if _, writeErr := stdin.Write(buffer[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}()
	return cmd.Run()
}
