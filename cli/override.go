package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/request"
)

// defaultOverrideLasts applies without --until.
const defaultOverrideLasts = "24h"

// overrideFlags let a rollout pass windows and freezes.
type overrideFlags struct {
	reason, until string
}

func (f *overrideFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.reason, "override", "", "start despite windows, freezes and earlier rollouts, and record this reason")
	cmd.Flags().StringVar(&f.until, "until", "", "when the override lapses, such as '2027-03-11 07:00 Europe/Berlin' or 8h (default: "+defaultOverrideLasts+")")
	refuseBlank(cmd, "override", "until")
}

// override returns nil if the flags ask for none.
func (f *overrideFlags) override(now time.Time) (*v1alpha1.RolloutOverride, error) {
	switch {
	case f.reason == "" && f.until != "":
		return nil, errors.New("--until says when an override lapses: give --override REASON too")
	case f.reason == "":
		return nil, nil
	case strings.HasPrefix(f.reason, "--"):
		return nil, fmt.Errorf("--override has taken %s for its reason: say why, as in --override CVE-2027-1", f.reason)
	}
	until, err := calendar.ParseTime(cmp.Or(f.until, defaultOverrideLasts), now)
	if err != nil {
		return nil, fmt.Errorf("--until: %w", err)
	}
	if !until.After(now) {
		return nil, fmt.Errorf("--until: %s has passed: give a later time", until.Format(request.TimeLayout))
	}
	return &v1alpha1.RolloutOverride{Reason: f.reason, Until: metav1.NewTime(until)}, nil
}

// announceOverride gives back the time at which a rollout's override lapses, as it was understood.
func announceOverride(log io.Writer, spec *v1alpha1.AddOnRolloutSpec) {
	if spec.Override != nil {
		fmt.Fprintf(log, "Windows and freezes are overridden until %s.\n", spec.Override.Until.Format(request.TimeLayout))
	}
}
