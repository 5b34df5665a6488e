package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

// fieldManager names the dashboard in managedFields.
const fieldManager = "pinion-dashboard"

// proposal is an action, worked out against the object as it is now.
type proposal struct {
	// Question says exactly what is asked. It is what the viewer confirms.
	Question string `json:"question"`
	Detail   string `json:"detail"`
	Button   string `json:"-"`
	// Back is the page of the object.
	Back string `json:"-"`
	// Fields are to be posted with the confirmation.
	Fields url.Values `json:"fields"`

	write func(ctx context.Context, c client.Client) error
}

// proposer reads with the viewer's client, and writes nothing.
type proposer func(r *http.Request, c client.Client, now time.Time) (proposal, error)

// ask shows what an action would do. A dry run finds out first whether RBAC and admission allow it.
func (s *server) ask(propose proposer) admittedHandler {
	return func(w http.ResponseWriter, r *http.Request, v *viewer) error {
		p, err := s.attempt(r, v, propose, func(p proposal, c client.Client) error { return p.write(r.Context(), client.NewDryRunClient(c)) })
		if err != nil {
			return err
		}
		if p.Fields == nil {
			p.Fields = url.Values{}
		}
		p.Fields.Set("confirm", p.Question)
		return show(w, r, v, content{template: "confirm", Title: p.Question, Data: p, Sees: v.kinds})
	}
}

// act does what was confirmed, unless the same action would now do something else.
func (s *server) act(propose proposer) admittedHandler {
	return func(w http.ResponseWriter, r *http.Request, v *viewer) error {
		if err := r.ParseForm(); err != nil {
			return refuse(http.StatusBadRequest, "The form cannot be read (%v): send at most %d bytes.", err, maxFormBytes)
		}
		p, err := s.attempt(r, v, propose, func(p proposal, c client.Client) error {
			if r.PostForm.Get("confirm") != p.Question {
				return refuse(http.StatusConflict, "Nothing was changed, because this is not what you confirmed. The question is now: %s", p.Question)
			}
			return p.write(r.Context(), client.WithFieldOwner(c, fieldManager))
		})
		if err != nil {
			return err
		}
		http.Redirect(w, r, p.Back, http.StatusSeeOther)
		return nil
	}
}

// attempt works a proposal out and uses it, again if the hub writes a status in between.
func (s *server) attempt(r *http.Request, v *viewer, propose proposer, use func(proposal, client.Client) error) (p proposal, err error) {
	c, err := v.client()
	if err != nil {
		return p, err
	}
	// Only the last error counts: retry.OnError would drop one that a closed connection caused.
	_ = retry.OnError(request.Backoff, apierrors.IsConflict, func() error {
		if p, err = propose(r, c, s.now()); err == nil {
			err = use(p, c)
		}
		return err
	})
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status, outcome := int(answer.Status().Code), "Nothing was changed."
		if status >= http.StatusInternalServerError && r.Method == http.MethodPost {
			// A write that times out may still be made.
			outcome = "It may or may not have been done: look before you try again."
		}
		return p, refuse(status, "%s %s", outcome, message.Sentence(describe.Refusal(answer)))
	}
	return p, err
}

// invalid refuses what the viewer asked for, in the words of an error that may be nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return refuse(http.StatusUnprocessableEntity, "Nothing was changed: %s", message.Sentence(err.Error()))
}
