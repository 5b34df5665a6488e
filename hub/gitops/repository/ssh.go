package repository

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// sshSession carries go-git's messages over SSH, in place of go-git's own SSH transport.
//
// In go-git 5.19 that transport does not heed a context until it has logged in: against a silent server,
// a clone with a deadline of 0.1 s still hung after 10 s. It also hangs up as soon as a push is reported,
// after 17 ms in a test, and the server's post-receive hook then never finished.
type sshSession struct {
	*ssh.Session
	stdin  io.Writer
	stdout io.Reader
	stderr serverMessages
	// hangUp closes the connection.
	hangUp context.CancelFunc
	// requested says that a download or a push has been asked for.
	requested bool
}

var (
	_ transport.UploadPackSession  = &sshSession{}
	_ transport.ReceivePackSession = &sshSession{}
)

func newSSHSession(ctx context.Context, u giturl.URL, c Credentials, program service) (*sshSession, error) {
	switch {
	case c.identity == nil:
		return nil, Errorf(v1alpha1.ReasonGitDenied, "SSH needs a private key. Give a Secret with identity and known_hosts, or use an https:// URL with a token.")
	case c.knownHosts == nil:
		return nil, badSecret("known_hosts is missing, so %s cannot be verified. Add the server's host keys, as ssh-keyscan prints them.", u.Host)
	}
	conn, err := dial(ctx, "tcp", u.Address())
	if err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &sshSession{hangUp: hangUp}
	if err := s.start(conn, u, c, program); err != nil {
		hangUp()
		return nil, err
	}
	return s, nil
}

func (s *sshSession) start(conn net.Conn, u giturl.URL, c Credentials, program service) error {
	client, err := logIn(conn, u, c)
	if err != nil {
		return err
	}
	if s.Session, err = client.NewSession(); err != nil {
		return err
	}
	s.Stderr = &s.stderr
	if s.stdin, err = s.StdinPipe(); err != nil {
		return err
	}
	if s.stdout, err = s.StdoutPipe(); err != nil {
		return err
	}
	return s.Start(fmt.Sprintf("%s '%s'", program, strings.ReplaceAll(u.Path, "'", `'\''`)))
}

func logIn(conn net.Conn, u giturl.URL, c Credentials) (*ssh.Client, error) {
	verify := c.knownHosts.HostKeyCallback()
	secured, channels, requests, err := ssh.NewClientConn(conn, u.Address(), &ssh.ClientConfig{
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
	mismatch, negotiating := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case negotiating && mismatch.What == "host key":
		return nil, badSecret("known_hosts has no key of a type that %s offers. Add the server's host keys, as ssh-keyscan prints them.", u.Host)
	case strings.Contains(err.Error(), "unable to authenticate"): // The library has no type for this error.
		return nil, Errorf(v1alpha1.ReasonGitDenied, "The server %s did not accept the SSH key %s. Add its public key to the repository, with write access.",
			u.Host, ssh.FingerprintSHA256(c.identity.PublicKey()))
	}
	return nil, err
}

func (s *sshSession) AdvertisedReferences() (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(bufio.NewReader(limitBody(io.NopCloser(s.stdout), MaxRefsBytes, errRefsTooLarge())))
	if errors.Is(err, packp.ErrEmptyAdvRefs) {
		return refs, nil
	}
	// A server that refuses, such as for a repository that it lacks, exits with its reason on stderr.
	if errors.Is(err, packp.ErrEmptyInput) {
		if _, failed := errors.AsType[*ssh.ExitError](s.Wait()); failed {
			return nil, &pktline.ErrorLine{Text: s.stderr.String()}
		}
	}
	return refs, err
}

// AdvertisedReferencesContext, like the methods below, needs no context: the connection ends with the session's own.
func (s *sshSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	return s.AdvertisedReferences()
}

func (s *sshSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.requested = true
	if err := errors.Join(request.UploadRequest.Encode(s.stdin), pktline.NewEncoder(s.stdin).EncodeString("done\n")); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(limitBody(io.NopCloser(s.stdout), MaxDownloadBytes, errDownloadTooLarge()))
}

func (s *sshSession) ReceivePack(_ context.Context, request *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error) {
	s.requested = true
	if err := request.Encode(s.stdin); err != nil {
		return nil, err
	}
	answer := demux(io.LimitReader(s.stdout, MaxRefsBytes), request.Capabilities, request.Progress)
	report := packp.NewReportStatus()
	if err := report.Decode(answer); err != nil {
		return nil, err
	}
	// The answer ends when the server's post-receive hooks have. Hanging up sooner would interrupt them.
	_, _ = io.Copy(io.Discard, answer)
	return report, nil
}

func (s *sshSession) Close() error {
	if !s.requested {
		_, _ = s.stdin.Write(pktline.FlushPkt) // Saying that nothing is wanted keeps an error out of the server's log.
	}
	s.hangUp()
	return nil
}
