package gitsync

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/limittest"
)

func TestLimits(t *testing.T) {
	limittest.Run(t, "requests at once take the memory of one", 256, func(t *testing.T) {
		var text []byte
		for i := 0; len(text) < manifest.MaxFileSize/4; i++ {
			text = fmt.Appendf(text, "%s---\n", strings.Replace(pinFile, "east", fmt.Sprint("east-", i), 1))
		}
		files := fstest.MapFS{"pins.yaml": {Data: text}}
		request := gitops.Request{Changes: []manifest.Change{{Key: manifest.Key{Cluster: "east-0", AddOn: "hello"}, From: "1.0.0", To: "1.1.0"}}}

		var requests sync.WaitGroup
		for range maxAtOnce {
			requests.Go(func() {
				edited, _, err := (&session{spec: &v1alpha1.GitRepository{}}).edit(request)(files)
				if err != nil || strings.Count(string(edited["pins.yaml"]), "1.1.0") != 1 {
					t.Errorf("the pin was not edited: %v", err)
				}
			})
		}
		requests.Wait()
	})
}
