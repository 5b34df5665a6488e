package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
)

// reworded is an error of the hub's, in the CLI's words.
type reworded struct {
	text  string
	cause error
}

func (e reworded) Error() string { return e.text }

func (e reworded) Unwrap() error { return e.cause }

// explain words an error from a request to the hub, and keeps it in the chain.
func (h *hub) explain(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	request, unanswered := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		text = "interrupted"
	case unanswered:
		text = fmt.Sprintf("cannot reach the hub at %s (%v): check --context and the network", h.address, request.Err)
	case apierrors.IsUnauthorized(err):
		text = fmt.Sprintf("the hub at %s does not accept your credentials: log in again", h.address)
	case notServed(err), meta.IsNoMatchError(err):
		text = fmt.Sprintf("%s is not a hub with Pinion installed: check --context", h.address)
	case strings.Contains(text, "failed calling webhook"):
		text = fmt.Sprintf("the hub cannot check the change: check that pinion-hub is running (%s)", text)
	default:
		text = describe.Refusal(err)
	}
	return reworded{message.Clean(text), err}
}

// notServed tells a kind that the server lacks from an object that it lacks.
func notServed(err error) bool {
	return apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "the server could not find the requested resource")
}

// absent reports whether the server has the kind but not the object.
func absent(err error) bool { return apierrors.IsNotFound(err) && !notServed(err) }

// unlessForbidden is for reads that a command can do without.
func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
