package repository

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// streamSession carries go-git's messages over SSH or git://, in place of go-git's own transports.
//
// In go-git 5.19 the SSH transport does not heed a context until it has logged in: against a silent server,
// a clone with a deadline of 0.1 s still hung after 10 s. Both hang up as soon as a push is reported,
// after 17 ms in a test, and the server's post-receive hook then never finished.
type streamSession struct {
	stdin  io.Writer
	stdout io.Reader
	// refusal returns why the server ended the stream without a word on it, or nil if that is not known.
	refusal func() error
	// hangUp closes the connection.
	hangUp context.CancelFunc
	// requested says that a download or a push has been asked for.
	requested bool
}

var (
	_ transport.UploadPackSession  = &streamSession{}
	_ transport.ReceivePackSession = &streamSession{}
)

// newStreamSession connects to the server, and calls start to have it run its program.
func newStreamSession(ctx context.Context, u giturl.URL, start func(*streamSession, net.Conn) error) (*streamSession, error) {
	conn, err := dial(ctx, "tcp", u.Address())
	if err != nil {
		return nil, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	s := &streamSession{stdin: conn, stdout: conn, refusal: func() error { return nil }, hangUp: hangUp}
	if err := start(s, conn); err != nil {
		hangUp()
		return nil, err
	}
	return s, nil
}

func newDaemonSession(ctx context.Context, u giturl.URL, program service) (*streamSession, error) {
	return newStreamSession(ctx, u, func(_ *streamSession, conn net.Conn) error {
		request := packp.GitProtoRequest{RequestCommand: string(program), Pathname: u.Path, Host: u.Authority()}
		return request.Encode(conn)
	})
}

func (s *streamSession) AdvertisedReferences() (*packp.AdvRefs, error) {
	refs := packp.NewAdvRefs()
	err := refs.Decode(bufio.NewReader(limitBody(io.NopCloser(s.stdout), MaxRefsBytes, errRefsTooLarge())))
	if errors.Is(err, packp.ErrEmptyAdvRefs) {
		return refs, nil
	}
	if errors.Is(err, packp.ErrEmptyInput) {
		return nil, cmp.Or(s.refusal(), err)
	}
	return refs, err
}

// AdvertisedReferencesContext, like the methods below, needs no context: the connection ends with the session's own.
func (s *streamSession) AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error) {
	return s.AdvertisedReferences()
}

func (s *streamSession) UploadPack(_ context.Context, request *packp.UploadPackRequest) (*packp.UploadPackResponse, error) {
	s.requested = true
	if err := errors.Join(request.UploadRequest.Encode(s.stdin), pktline.NewEncoder(s.stdin).EncodeString("done\n")); err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	return response, response.Decode(limitBody(io.NopCloser(s.stdout), MaxDownloadBytes, errDownloadTooLarge()))
}

func (s *streamSession) ReceivePack(_ context.Context, request *packp.ReferenceUpdateRequest) (*packp.ReportStatus, error) {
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

func (s *streamSession) Close() error {
	if !s.requested {
		_, _ = s.stdin.Write(pktline.FlushPkt) // Saying that nothing is wanted keeps an error out of the server's log.
	}
	s.hangUp()
	return nil
}
