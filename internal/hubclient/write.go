package hubclient

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/internal/request"
)

// DryRun says how far a write goes. The zero value is like DryRunNone.
type DryRun string

const (
	// DryRunNone makes the write.
	DryRunNone DryRun = "none"
	// DryRunClient sends nothing to the hub.
	DryRunClient DryRun = "client"
	// DryRunServer has the hub check the write, and store nothing.
	DryRunServer DryRun = "server"
)

// Enabled reports whether nothing is to be stored.
func (d DryRun) Enabled() bool { return d == DryRunClient || d == DryRunServer }

// Writer returns a client whose writes go only as far as a dry run allows.
func (c *Client) Writer(dryRun DryRun) client.Client {
	switch dryRun {
	case DryRunServer:
		return client.NewDryRunClient(c)
	case DryRunClient:
		return discardingClient{c}
	default:
		return c
	}
}

// discardingClient reads from the hub, and lets every write succeed without sending it.
type discardingClient struct{ client.Client }

func (discardingClient) Create(context.Context, client.Object, ...client.CreateOption) error {
	return nil
}

func (discardingClient) Update(context.Context, client.Object, ...client.UpdateOption) error {
	return nil
}

func (discardingClient) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

func (discardingClient) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	return nil
}

// RetryOnConflict repeats a read and a locked write while someone else's write comes between the two.
func RetryOnConflict(readAndWrite func() error) (err error) {
	conflicts := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	// retry.OnError returns the previous conflict, or nil, in place of the error of an interrupt.
	_ = retry.OnError(request.Backoff, conflicts, func() error {
		err = readAndWrite()
		return err
	})
	return err
}
