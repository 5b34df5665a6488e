package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// CredentialsFor returns the credentials for one source or mirror, and for no other.
type CredentialsFor func(context.Context, v1alpha1.ChartSource) (Credentials, error)

// PullMirrored returns the archive that source.Digest names, from the first of the mirrors that has it, or else
// from the source. It asks for the credentials of each only when its turn comes. If all fail, the error names each with its cause.
func (c *Client) PullMirrored(ctx context.Context, source v1alpha1.ChartSource, mirrors []v1alpha1.OrderedMirror, v v1alpha1.Version, credentialsFor CredentialsFor) ([]byte, error) {
	var failures []pullFailure
	for i, mirror := range mirrors {
		from := mirror.Source()
		from.Digest = source.Digest
		// A mirror that hangs must leave time for those after it.
		limited, cancel := withShareOfTime(ctx, len(mirrors)-i+1)
		archive, err := c.pullFrom(limited, from, source, v, credentialsFor)
		cancel()
		if err == nil {
			return archive, nil
		}
		failure := pullFailure{name: "mirror " + cmp.Or(from.Repository, from.Chart), err: err}
		log.FromContext(ctx).Info("Passed over the "+failure.name, "error", err)
		failures = append(failures, failure)
	}
	archive, err := c.pullFrom(ctx, source, source, v, credentialsFor)
	if err == nil || len(mirrors) == 0 {
		return archive, err
	}
	return nil, allFailed(append(failures, pullFailure{name: "source " + cmp.Or(source.Repository, source.Chart), err: err}))
}

// withShareOfTime returns a context that has one of so many equal shares of the time that is left, if that is limited.
func withShareOfTime(ctx context.Context, shares int) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(shares))
	}
	return context.WithCancel(ctx)
}

// pullFrom pulls source's chart from the source itself, or from a mirror.
func (c *Client) pullFrom(ctx context.Context, from, source v1alpha1.ChartSource, v v1alpha1.Version, credentialsFor CredentialsFor) ([]byte, error) {
	creds, err := credentialsFor(ctx, from)
	if err != nil {
		return nil, err
	}
	if source.Repository == "" || from.Repository != "" {
		return c.Pull(ctx, from, v, creds)
	}
	// The digest of a repository's chart is its archive's, which a registry keeps as a blob.
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	o, err := c.openOCI(ctx, from, creds, "pull")
	if err != nil {
		return nil, err
	}
	defer o.close()
	return o.archive(ctx, from.Digest, 0)
}

// pullFailure is why one mirror, or the source, did not give the chart.
type pullFailure struct {
	name string
	err  error
}

// allFailed joins the failures, of which the source's is the last. It has the reason of the first that may yet pass,
// since that mirror may have the chart, and otherwise the source's.
func allFailed(failures []pullFailure) *Error {
	const separator = "; "
	decisive := failures[len(failures)-1].err
	if i := slices.IndexFunc(failures, func(f pullFailure) bool { return !IsFinal(f.err) }); i >= 0 {
		decisive = failures[i].err
	}
	joined := &Error{Reason: cmp.Or(ReasonOf(decisive), v1alpha1.ReasonRegistryUnavailable), cause: decisive}
	// Each gets its share of the message, so that none is cut out of it.
	share := v1alpha1.MaxMessageBytes/len(failures) - len(separator)
	var parts []string
	for _, f := range failures {
		name := message.Truncate(f.name, share/2) + ": "
		parts = append(parts, name+message.Truncate(f.err.Error(), share-len(name)))
		if e, ok := errors.AsType[*Error](f.err); ok {
			joined.RetryAfter = max(joined.RetryAfter, e.RetryAfter)
		}
	}
	joined.Message = strings.Join(parts, separator)
	return joined
}
