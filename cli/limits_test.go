package cli

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/internal/limittest"
)

func TestAFileNamedByAFlagIsBounded(t *testing.T) {
	limittest.Run(t, "at the limit and without end", 96, func(t *testing.T) {
		a, endless := &app{}, rand.NewChaCha8([32]byte{})
		a.In = io.LimitReader(endless, maxInputBytes)
		if data, err := a.readInput("-"); err != nil || len(data) != maxInputBytes {
			t.Errorf("got %d bytes, %v", len(data), err)
		}
		a.In = endless
		if _, err := a.readInput("-"); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
			t.Errorf("got %v", err)
		}
	})
}
