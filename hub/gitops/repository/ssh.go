package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

func newSSHSession(ctx context.Context, u giturl.URL, c Credentials, program service) (*streamSession, error) {
	switch {
	case c.identity == nil:
		return nil, Errorf(v1alpha1.ReasonGitDenied, "SSH needs a private key. Give a Secret with identity and known_hosts, or use an https:// URL with a token.")
	case c.knownHosts == nil:
		return nil, badSecret("known_hosts is missing, so %s cannot be verified. Add the server's host keys, as ssh-keyscan prints them.", u.Host)
	}
	return newStreamSession(ctx, u, func(s *streamSession, conn net.Conn) error { return s.startSSH(conn, u, c, program) })
}

func (s *streamSession) startSSH(conn net.Conn, u giturl.URL, c Credentials, program service) error {
	client, err := logIn(conn, u, c)
	if err != nil {
		return err
	}
	command, err := client.NewSession()
	if err != nil {
		return err
	}
	var stderr serverMessages
	command.Stderr = &stderr
	// A server that refuses, such as for a repository that it lacks, exits with its reason on stderr.
	s.refusal = func() error {
		if _, failed := errors.AsType[*ssh.ExitError](command.Wait()); failed {
			return &pktline.ErrorLine{Text: stderr.String()}
		}
		return nil
	}
	if s.stdin, err = command.StdinPipe(); err != nil {
		return err
	}
	if s.stdout, err = command.StdoutPipe(); err != nil {
		return err
	}
	return command.Start(fmt.Sprintf("%s '%s'", program, strings.ReplaceAll(u.Path, "'", `'\''`)))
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
