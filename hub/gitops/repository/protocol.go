package repository

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

const branchPrefix = "refs/heads/"

func errDownload() error { return tooLarge("its download is over %d MiB", MaxDownloadBytes>>20) }

// remote is a conversation whose list of refs has been read.
type remote struct {
	conversation
	refs *packp.AdvRefs
}

func list(ctx context.Context, u giturl.URL, c Credentials, s service) (*remote, error) {
	talk, err := connect(ctx, u, c, s)
	if err != nil {
		return nil, err
	}
	refs := packp.NewAdvRefs()
	err = refs.Decode(bufio.NewReader(&limitReader{talk, MaxRefsBytes, tooLarge("its list of branches and tags is over %d MiB", MaxRefsBytes>>20)}))
	if err == nil || errors.Is(err, packp.ErrEmptyAdvRefs) {
		return &remote{talk, refs}, nil
	}
	_ = talk.Close()
	if line, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return nil, refusal(u, s, c.Quote(line.Text))
	}
	if data, ok := errors.AsType[*packp.ErrUnexpectedData](err); ok && bytes.Contains(data.Data, []byte("object-format=sha256")) {
		return nil, Errorf(v1alpha1.ReasonInvalidRepository, "%s names its objects by SHA-256, which Pinion cannot read. Keep the pins in a SHA-1 repository.", u)
	}
	return nil, err
}

// refusal explains a server that gave a reason instead of its refs. The protocol has no codes.
func refusal(u giturl.URL, s service, said string) *Error {
	switch {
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

// agree returns those of the wanted capabilities that the server has.
func (r *remote) agree(wanted ...capability.Capability) *capability.List {
	agreed := capability.NewList()
	for _, name := range wanted {
		if r.refs.Capabilities.Supports(name) {
			_ = agreed.Set(name) // It fails only for capabilities that take a value.
		}
	}
	return agreed
}

// data separates an answer from the server's remarks.
func data(answer io.Reader, agreed *capability.List, said *remarks) io.Reader {
	if !agreed.Supports(capability.Sideband64k) {
		return answer
	}
	demuxer := sideband.NewDemuxer(sideband.Sideband64k, answer)
	demuxer.Progress = said
	return demuxer
}

// download writes a pack with a commit and its files, without its history.
func (r *remote) download(commit plumbing.Hash, to io.Writer) error {
	request := packp.NewUploadRequest()
	request.Wants = []plumbing.Hash{commit}
	// With no commits to offer, multi_ack_detailed changes nothing, but some servers insist on it.
	request.Capabilities = r.agree(capability.Shallow, capability.OFSDelta, capability.Sideband64k, capability.NoProgress, capability.MultiACKDetailed)
	if request.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
	}
	var body bytes.Buffer
	if err := errors.Join(request.Encode(&body), pktline.NewEncoder(&body).EncodeString("done\n")); err != nil {
		return err
	}
	if err := r.send(body.Bytes()); err != nil {
		return err
	}
	answer := bufio.NewReader(&limitReader{r, MaxDownloadBytes, errDownload()})
	// The list of shallow commits ends with NAK, and the pack follows.
	for lines := pktline.NewScanner(answer); !bytes.HasPrefix(lines.Bytes(), []byte("NAK")); {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
		}
	}
	_, err := io.Copy(to, data(answer, request.Capabilities, &remarks{}))
	return err
}

// rejection is what a server said when it did not take a push. It may echo a secret.
type rejection struct{ said string }

func (*rejection) Error() string { return "the push was rejected" }

// push moves a branch to a commit, if it is still at from. The zero hash means that it is new.
func (r *remote) push(branch string, from, to plumbing.Hash, pack []byte) error {
	request := packp.NewReferenceUpdateRequest()
	request.Capabilities = r.agree(capability.ReportStatus, capability.Sideband64k, capability.Quiet)
	if !request.Capabilities.Supports(capability.ReportStatus) {
		return Errorf(v1alpha1.ReasonInvalidRepository, "The server does not report whether a push worked. Use a server with Git's report-status capability.")
	}
	request.Commands = []*packp.Command{{Name: plumbing.NewBranchReferenceName(branch), Old: from, New: to}}
	request.Packfile = io.NopCloser(bytes.NewReader(pack))
	var body bytes.Buffer
	if err := request.Encode(&body); err != nil {
		return err
	}
	if err := r.send(body.Bytes()); err != nil {
		return err
	}
	var said remarks
	report := packp.NewReportStatus()
	answer := data(bufio.NewReader(&limitReader{r, MaxRefsBytes, io.ErrUnexpectedEOF}), request.Capabilities, &said)
	if err := report.Decode(answer); err != nil {
		return fmt.Errorf("reading the answer to a push: %w", err)
	}
	if request.Capabilities.Supports(capability.Sideband64k) {
		// Hanging up early would interrupt the hooks that run after a push, which tell others of it.
		_, _ = io.Copy(io.Discard, answer)
	}
	switch {
	case report.UnpackStatus != "ok":
		return &rejection{report.UnpackStatus + ": " + said.String()}
	case len(report.CommandStatuses) != 1:
		return errors.New("the answer to a push does not say whether it worked")
	case report.CommandStatuses[0].Error() != nil:
		return &rejection{strings.TrimSuffix(report.CommandStatuses[0].Status+": "+said.String(), ": ")}
	}
	return nil
}
