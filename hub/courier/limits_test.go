package courier

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/internal/manifest"
)

func TestLimits(t *testing.T) {
	limittest.Run(t, "errands at once take the memory of one", 256, func(t *testing.T) {
		var text []byte
		for i := 0; len(text) < manifest.MaxFileSize/4; i++ {
			text = fmt.Appendf(text, "%s---\n", strings.Replace(pinFile, "east", fmt.Sprint("east-", i), 1))
		}
		files := fstest.MapFS{"pins.yaml": {Data: text}}
		errand := gitops.Errand{Changes: []manifest.Change{{Key: manifest.Key{Cluster: "east-0", AddOn: "hello"}, From: "1.0.0", To: "1.1.0"}}}

		var errands sync.WaitGroup
		for range maxAtOnce {
			errands.Go(func() {
				edited, _, err := (&trip{spec: &v1alpha1.GitRepository{}}).edit(errand)(files)
				if err != nil || strings.Count(string(edited["pins.yaml"]), "1.1.0") != 1 {
					t.Errorf("the pin was not edited: %v", err)
				}
			})
		}
		errands.Wait()
	})
}
