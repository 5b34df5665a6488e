package agent

import "context"

// task is a goroutine of a worker's. The worker wakes when it ends.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

func (w *worker) spawn(ctx context.Context, work func(context.Context)) *task {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer w.wake()
		defer close(t.done)
		defer cancel()
		work(ctx)
	}()
	return t
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// stop ends a task, if there is one, and waits for it.
func (t *task) stop() {
	if t != nil {
		t.cancel()
		<-t.done
	}
}

// nudge wakes whoever receives from a channel of capacity one, and never blocks.
func nudge(wakeup chan<- struct{}) {
	select {
	case wakeup <- struct{}{}:
	default:
	}
}

// broadcast wakes any number of goroutines at the next change of something. Its owner's mutex guards it.
type broadcast struct{ next chan struct{} }

// subscribe returns a channel that the next notify closes.
func (b *broadcast) subscribe() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) notify() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
