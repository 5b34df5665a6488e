package repository

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// httpObserver sits below go-git's HTTP transport. That transport puts no limit on an answer, leaves
// the answer to a push unread and open, and wraps errors so that their types are lost.
type httpObserver struct {
	next    http.RoundTripper
	url     giturl.URL
	service service
	// answer is the body of the latest answer, or nil.
	answer *limitedBody
	// err is why the latest request failed, or nil.
	err error
}

func (o *httpObserver) transport(u giturl.URL, c Credentials, s service) transport.Transport {
	client := c.HTTPClient(MaxDownloadBytes, errDownloadTooLarge())
	o.next, o.url, o.service = client.Transport, u, s
	client.Transport = o
	return githttp.NewClient(client)
}

func (o *httpObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	o.err = err
	if err != nil {
		return nil, err
	}
	listsRefs := request.Method == http.MethodGet && response.StatusCode < http.StatusMultipleChoices
	if listsRefs {
		o.answer = limitBody(response.Body, MaxRefsBytes, errRefsTooLarge())
	} else {
		o.answer = limitBody(response.Body, MaxDownloadBytes, errDownloadTooLarge())
	}
	if listsRefs && !strings.HasPrefix(response.Header.Get("Content-Type"), fmt.Sprintf("application/x-%s-advertisement", o.service)) {
		return nil, Errorf(v1alpha1.ReasonInvalidRepository,
			"%s does not answer as a Git repository. Give the URL that git clone takes, and check that no sign-in page is in front of it.", o.url)
	}
	response.Body = o.answer
	return response, nil
}

// cause returns the failure of the connection that is behind an error of go-git's, or else that error.
func (o *httpObserver) cause(err error) error {
	if err == nil || o.answer == nil {
		return cmp.Or(o.err, err)
	}
	return cmp.Or(o.err, o.answer.err, err)
}

// drainAnswer reads the answer to a push to its end. Hanging up before that would interrupt the
// server's post-receive hooks, which are what tells a GitOps tool of the push.
func (o *httpObserver) drainAnswer() {
	if o.answer != nil {
		_, _ = io.Copy(io.Discard, o.answer) // The push has been reported already.
	}
}

func (o *httpObserver) closeAnswer() {
	if o.answer != nil {
		_ = o.answer.Close()
	}
}

// httpAuth is Credentials as go-git's HTTP transport takes them.
type httpAuth struct{ Credentials }

func (httpAuth) Name() string { return "pinion" }

func (a httpAuth) SetAuth(request *http.Request) {
	request.Header.Set("User-Agent", "git/pinion") // Some servers speak Git only to agents that are named so.
	if authorization := a.authorization(); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
}
