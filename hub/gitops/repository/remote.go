package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

func init() {
	// By default go-git also hides multi_ack_detailed, on which Azure DevOps insists. It is safe to
	// agree to, because a fetch here offers the server no commits to acknowledge.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// service is the program that a server runs for a client.
type service string

const (
	uploadPack  service = transport.UploadPackServiceName
	receivePack service = transport.ReceivePackServiceName
)

const branchPrefix = "refs/heads/"

// remote is one session with a server, whose list of refs has been read. It serves at most one download or push.
type remote struct {
	session transport.Session
	refs    *packp.AdvRefs
	// http is what go-git's HTTP transport does not show. It stays empty for the other transports.
	http httpObserver
}

// connect opens a session, which ends with ctx at the latest, and reads the server's refs.
func connect(ctx context.Context, u giturl.URL, c Credentials, s service) (*remote, error) {
	r := &remote{}
	endpoint, err := transport.NewEndpoint(u.String())
	if err != nil {
		return nil, err
	}
	switch u.Scheme {
	case giturl.SSH:
		r.session, err = newSSHSession(ctx, u, c, s)
	case giturl.Git:
		r.session, err = newDaemonSession(ctx, u, s)
	default:
		// This transport pastes the path into each URL unescaped, and sets it anew from the answer that lists the refs.
		escapePath := func() { endpoint.Path = (&url.URL{Path: endpoint.Path}).EscapedPath() }
		escapePath()
		defer escapePath()
		r.session, err = newSession(r.http.transport(u, c, s), endpoint, httpAuth{c}, s)
	}
	if err != nil {
		return nil, err
	}
	r.refs, err = r.session.AdvertisedReferencesContext(ctx)
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		r.refs, err = packp.NewAdvRefs(), nil
	}
	if err != nil {
		r.close()
		return nil, explainNoRefs(u, c, s, r.http.cause(err))
	}
	return r, nil
}

func newSession(t transport.Transport, endpoint *transport.Endpoint, auth transport.AuthMethod, s service) (transport.Session, error) {
	if s == receivePack {
		return t.NewReceivePackSession(endpoint, auth)
	}
	return t.NewUploadPackSession(endpoint, auth)
}

func (r *remote) close() {
	r.http.closeAnswer()
	_ = r.session.Close() // The session's work is done, or has failed in its own way.
}

// explainNoRefs explains a server that gave something else than its refs. The protocol has no
// error codes, so a passing failure is known only by the server's words.
func explainNoRefs(u giturl.URL, c Credentials, s service, err error) error {
	if data, ok := errors.AsType[*packp.ErrUnexpectedData](err); ok && bytes.Contains(data.Data, []byte("object-format=sha256")) {
		return Errorf(v1alpha1.ReasonInvalidRepository, "%s names its objects by SHA-256, which Pinion cannot read. Keep the pins in a SHA-1 repository.", u)
	}
	_, refused := errors.AsType[*pktline.ErrorLine](err)
	said := c.Quote(err.Error())
	switch {
	case !refused && !errors.Is(err, transport.ErrRepositoryNotFound):
		return err
	case mentions(said, "try again", "too many", "unavailable", "unreachable", "internal"):
		return Errorf(v1alpha1.ReasonGitUnavailable, "The server %s failed: %s. If this lasts, check the server.", u.Host, said)
	case s == receivePack:
		return Errorf(v1alpha1.ReasonGitDenied, "%s cannot be written to: %s. Give the Secret's credentials write access.", u, said)
	}
	return Errorf(v1alpha1.ReasonInvalidRepository, "%s does not exist, or is hidden from these credentials: %s. Check the URL and the Secret.", u, said)
}

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// head returns the commit of a branch, or the zero hash if there is no such branch.
func (r *remote) head(branch string) plumbing.Hash { return r.refs.References[branchPrefix+branch] }

// defaultBranch returns "" if the server names none.
func (r *remote) defaultBranch() string {
	for _, link := range r.refs.Capabilities.Get(capability.SymRef) {
		if name, ok := strings.CutPrefix(link, "HEAD:"+branchPrefix); ok && giturl.CheckBranch(name) == nil {
			return name
		}
	}
	return ""
}

// supported returns those of the wanted capabilities that the server has.
func (r *remote) supported(wanted ...capability.Capability) *capability.List {
	agreed := capability.NewList()
	for _, name := range wanted {
		if r.refs.Capabilities.Supports(name) {
			_ = agreed.Set(name) // It fails only for capabilities that take a value.
		}
	}
	return agreed
}

// demux separates an answer from the messages that a server sends along with it.
func demux(answer io.Reader, agreed *capability.List, messages io.Writer) io.Reader {
	if !agreed.Supports(capability.Sideband64k) {
		return answer
	}
	demuxer := sideband.NewDemuxer(sideband.Sideband64k, answer)
	demuxer.Progress = messages
	return demuxer
}

// download writes a pack with a commit and its files, without its history.
func (r *remote) download(ctx context.Context, commit plumbing.Hash, to io.Writer) error {
	request := packp.NewUploadPackRequest()
	request.Wants = []plumbing.Hash{commit}
	request.Capabilities = r.supported(capability.Shallow, capability.OFSDelta, capability.Sideband64k, capability.NoProgress, capability.MultiACKDetailed)
	if request.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
	}
	response, err := r.session.(transport.UploadPackSession).UploadPack(ctx, request)
	if err == nil {
		_, err = io.Copy(to, demux(response, request.Capabilities, io.Discard))
	}
	return r.http.cause(err)
}

// pushRejection is a push that the server did not take.
type pushRejection struct {
	// said is the server's own text, which may echo a secret.
	said string
}

func (*pushRejection) Error() string { return "the push was rejected" }

// push moves a branch to a new commit, if the branch is still at from. The zero hash means that it is new.
func (r *remote) push(ctx context.Context, branch string, from plumbing.Hash, next *newCommit) error {
	request := packp.NewReferenceUpdateRequest()
	request.Capabilities = r.supported(capability.ReportStatus, capability.Sideband64k, capability.Quiet)
	if !request.Capabilities.Supports(capability.ReportStatus) {
		return Errorf(v1alpha1.ReasonInvalidRepository, "The server does not report whether a push worked. Use a server with Git's report-status capability.")
	}
	var messages serverMessages
	request.Commands = []*packp.Command{{Name: plumbing.NewBranchReferenceName(branch), Old: from, New: next.hash}}
	request.Packfile, request.Progress = io.NopCloser(bytes.NewReader(next.pack)), &messages
	report, err := r.session.(transport.ReceivePackSession).ReceivePack(ctx, request)
	if report == nil && err != nil {
		return fmt.Errorf("pushing: %w", r.http.cause(err))
	}
	r.http.drainAnswer()
	switch {
	case report != nil && report.UnpackStatus != "ok":
		return &pushRejection{report.UnpackStatus + ": " + messages.String()}
	case report == nil || len(report.CommandStatuses) != 1:
		return errors.New("the answer to a push does not say whether it worked")
	case report.Error() != nil:
		return &pushRejection{strings.TrimSuffix(report.CommandStatuses[0].Status+": "+messages.String(), ": ")}
	}
	return nil
}

// serverMessages keeps the start of what a server says beside its answer, such as a hook's output.
type serverMessages struct{ text []byte }

func (m *serverMessages) Write(p []byte) (int, error) {
	m.text = append(m.text, p[:min(len(p), maxAnswerBytes-len(m.text))]...)
	return len(p), nil
}

func (m *serverMessages) String() string { return string(m.text) }
