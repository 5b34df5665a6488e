package bundle

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// Progress is how far a stage has come.
type Progress struct {
	// Stage says what is being done, such as "Downloading".
	Stage string
	// Done and Total count bytes. Total is zero for a stage that moves none.
	Done, Total int64
}

// Observer is told of progress, by one goroutine at a time and for each few kilobytes.
type Observer func(Progress)

// meter adds up the transfers of one stage.
type meter struct {
	observe Observer
	mu      sync.Mutex // guards now, and each part's done
	now     Progress
}

func (o Observer) begin(stage string, total int64) *meter {
	m := &meter{observe: o, now: Progress{Stage: stage, Total: total}}
	o(m.now)
	return m
}

// meterPart is one transfer's share of a meter. It counts what is written to it.
type meterPart struct {
	*meter
	done int64
}

func (p *meterPart) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(int64(len(data)))
	return len(data), nil
}

// set says how far the transfer is, as when it starts again or turns out not to be needed.
func (p *meterPart) set(done int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(done - p.done)
}

func (p *meterPart) add(n int64) {
	p.done += n
	p.now.Done += n
	p.observe(p.now)
}

// maxRetryPause is the longest that a command waits for a registry. One that asks for more ends it.
const maxRetryPause = 2 * time.Minute

// retrying repeats a request while its registry is unavailable, at most retries times.
func retrying(ctx context.Context, retries int, request func() error) error {
	for failures := 1; ; failures++ {
		err := request()
		pause := registry.Backoff(failures, err)
		if registry.ReasonOf(err) != v1alpha1.ReasonRegistryUnavailable || failures > retries || pause > maxRetryPause {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
