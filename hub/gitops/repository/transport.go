package repository

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// service is the program that a server runs for a client.
type service string

const (
	uploadPack  service = "git-upload-pack"
	receivePack service = "git-receive-pack"

	refsPath = "/info/refs"
)

// conversation is one talk with a service: it lists its refs, and then answers at most one request.
// Reading gives the list, and after send the answer.
type conversation interface {
	io.ReadCloser
	send(request []byte) error
}

// connect starts a conversation, which ends with ctx at the latest.
func connect(ctx context.Context, u giturl.URL, c Credentials, s service) (conversation, error) {
	switch u.Scheme {
	case giturl.HTTPS, giturl.HTTP:
		return connectHTTP(ctx, u, c, s)
	case giturl.SSH:
		return connectSSH(ctx, u, c, s)
	case giturl.Git:
		return connectDaemon(ctx, u, s)
	}
	return nil, Errorf(v1alpha1.ReasonInvalidRepository, "The repository has no URL. Give its https:// or ssh:// address.")
}

type httpConversation struct {
	io.ReadCloser
	post func(body []byte) (*http.Response, error)
}

func connectHTTP(ctx context.Context, u giturl.URL, c Credentials, s service) (conversation, error) {
	client := c.HTTPClient(MaxDownloadBytes, errDownload())
	do := func(method, address string, body []byte) (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("User-Agent", "git/pinion") // Some servers speak Git only to agents named so.
		if authorization := c.authorization(); authorization != "" {
			request.Header.Set("Authorization", authorization)
		}
		if method == http.MethodPost {
			request.Header.Set("Content-Type", fmt.Sprintf("application/x-%s-request", s))
			request.Header.Set("Accept", fmt.Sprintf("application/x-%s-result", s))
		}
		return client.Do(request)
	}
	response, err := do(http.MethodGet, fmt.Sprintf("%s%s?service=%s", u, refsPath, s), nil)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), fmt.Sprintf("application/x-%s-advertisement", s)) {
		_ = response.Body.Close()
		return nil, Errorf(v1alpha1.ReasonInvalidRepository, "%s does not answer as a Git repository. Give the URL that git clone takes, and check that no sign-in page is in front of it.", u)
	}
	// The request goes to where the list came from, after any redirect.
	next := *response.Request.URL
	next.Path, next.RawPath, next.RawQuery = strings.TrimSuffix(next.Path, refsPath)+"/"+string(s), "", ""
	return &httpConversation{response.Body, func(body []byte) (*http.Response, error) {
		return do(http.MethodPost, next.String(), body)
	}}, nil
}

func (h *httpConversation) send(request []byte) error {
	_ = h.Close()
	response, err := h.post(request) //nolint:bodyclose // Close closes it.
	if err == nil {
		h.ReadCloser = response.Body
	}
	return err
}

// stream is a conversation on one connection.
type stream struct {
	in   io.Writer
	out  io.Reader
	conn net.Conn
	stop func() bool
	sent bool
	// ended explains why out has ended, or returns nil. It may be nil.
	ended func() error
}

func openStream(ctx context.Context, u giturl.URL) (*stream, error) {
	conn, err := dial(ctx, "tcp", u.Address())
	if err != nil {
		return nil, err
	}
	return &stream{in: conn, out: conn, conn: conn, stop: context.AfterFunc(ctx, func() { _ = conn.Close() })}, nil
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.out.Read(p)
	if errors.Is(err, io.EOF) && s.ended != nil {
		err = cmp.Or(s.ended(), err)
	}
	return n, err
}

func (s *stream) send(request []byte) error {
	s.sent = true
	_, err := s.in.Write(request)
	return err
}

func (s *stream) Close() error {
	if !s.sent {
		_ = s.send(pktline.FlushPkt) // Saying that nothing is wanted keeps errors out of the server's log.
	}
	s.stop()
	return s.conn.Close()
}

func connectDaemon(ctx context.Context, u giturl.URL, s service) (conversation, error) {
	st, err := openStream(ctx, u)
	if err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(st.in).Encodef("%s %s\x00host=%s\x00", s, u.Path, u.Authority()); err != nil {
		_ = st.Close()
		return nil, err
	}
	return st, nil
}

func connectSSH(ctx context.Context, u giturl.URL, c Credentials, s service) (conversation, error) {
	switch {
	case c.identity == nil:
		return nil, Errorf(v1alpha1.ReasonGitDenied, "SSH needs a private key. Give a Secret with identity and known_hosts, or use an https:// URL with a token.")
	case c.knownHosts == nil:
		return nil, badSecret("known_hosts is missing, so %s cannot be verified. Add the server's host keys, as ssh-keyscan prints them.", u.Host)
	}
	st, err := openStream(ctx, u)
	if err != nil {
		return nil, err
	}
	if err := st.startSSH(u, c, s); err != nil {
		st.sent = true
		_ = st.Close()
		return nil, err
	}
	return st, nil
}

func (s *stream) startSSH(u giturl.URL, c Credentials, program service) error {
	verify := c.knownHosts.HostKeyCallback()
	conn, channels, requests, err := ssh.NewClientConn(s.conn, u.Address(), &ssh.ClientConfig{
		User: cmp.Or(u.User, "git"),
		Auth: []ssh.AuthMethod{ssh.PublicKeys(c.identity)},
		// A server has keys of several types, and must show one of a type that is known.
		HostKeyAlgorithms: c.knownHosts.HostKeyAlgorithms(u.Address()),
		HostKeyCallback: func(host string, remote net.Addr, key ssh.PublicKey) error {
			switch err := verify(host, remote, key); {
			case err == nil:
				return nil
			case knownhosts.IsHostUnknown(err):
				return badSecret("known_hosts has no key for %s. Add the server's host keys, as ssh-keyscan prints them.", knownhosts.Normalize(host))
			}
			return badSecret("known_hosts does not accept the host key of %s, %s. If the server's key has really changed, update known_hosts.", u.Host, ssh.FingerprintSHA256(key))
		},
	})
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && mismatch.What == "host key" {
		return badSecret("known_hosts has no key of a type that %s offers. Add the server's host keys, as ssh-keyscan prints them.", u.Host)
	}
	if err != nil && strings.Contains(err.Error(), "unable to authenticate") {
		return Errorf(v1alpha1.ReasonGitDenied, "The server %s did not accept the SSH key %s. Add its public key to the repository, with write access.",
			u.Host, ssh.FingerprintSHA256(c.identity.PublicKey()))
	}
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return err
	}
	var stderr remarks
	session.Stderr = &stderr
	if s.in, err = session.StdinPipe(); err != nil {
		return err
	}
	if s.out, err = session.StdoutPipe(); err != nil {
		return err
	}
	s.ended = sync.OnceValue(func() error {
		if _, failed := errors.AsType[*ssh.ExitError](session.Wait()); failed {
			return &pktline.ErrorLine{Text: stderr.String()}
		}
		return nil
	})
	return session.Start(fmt.Sprintf("%s '%s'", program, strings.ReplaceAll(u.Path, "'", `'\''`)))
}

// remarks keeps the start of what a server says beside its answer.
type remarks struct{ text []byte }

func (r *remarks) Write(p []byte) (int, error) {
	r.text = append(r.text, p[:min(len(p), maxAnswerBytes-len(r.text))]...)
	return len(p), nil
}

func (r *remarks) String() string { return string(r.text) }
