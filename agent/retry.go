package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// newBackoff returns the pauses between tries at something on a cluster's API server.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 20, Cap: 10 * time.Second}
}

// retryUntilDone repeats an action until it works. It fails only when ctx ends.
func retryUntilDone(ctx context.Context, action func() error) error {
	return newBackoff().DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		err := action()
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Trying again")
		}
		return err == nil, nil
	})
}

// sleep waits, and reports whether ctx still runs.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
