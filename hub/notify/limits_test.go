package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/limittest"
)

func TestASinkThatIsDownIsOwedABoundedAmount(t *testing.T) {
	limittest.Run(t, "the oldest are queued", 96, func(t *testing.T) {
		o := newOutbox(epoch, nil, maxQueued)
		for i := range 50 * maxQueued {
			o.add(eventAt(fmt.Sprint(i), time.Duration(i)*time.Second), nil)
		}
		if last := o.queue[len(o.queue)-1].ID; len(o.queued) != maxQueued || last != fmt.Sprint(maxQueued-1) {
			t.Errorf("it holds %d, up to %s", len(o.queued), last)
		}
	})
	limittest.Run(t, "the cursor holds what fits", 96, func(t *testing.T) {
		for padding, want := range map[int]int{0: v1alpha1.MaxCursorHeld, maxHeldBytes / 21: 10} {
			o := newOutbox(epoch, nil, maxQueued)
			for i := range 10 * v1alpha1.MaxCursorHeld {
				e := eventAt(fmt.Sprint(i, strings.Repeat("x", padding)), time.Duration(i)*time.Second)
				o.add(e, nil)
				o.orphan(e, nil)
			}
			if held := o.cursor().Held; len(held) != want || len(strings.Join(held, "")) > maxHeldBytes {
				t.Errorf("it holds %d of %d bytes, and should hold %d", len(held), len(held[0]), want)
			}
		}
	})
}
