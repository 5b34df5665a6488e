package chart

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

// Diff returns, sorted, the files in which two charts differ. It disregards
// what depends on when and by which tool they were packed: file times, the
// layout of Chart.yaml, lock files, and whether a subchart is packed.
func Diff(a, b *chartv2.Chart) []string {
	left, right := files{}, files{}
	left.flatten("", a)
	right.flatten("", b)
	either := maps.Clone(left)
	maps.Copy(either, right)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(path string) bool {
		l, inLeft := left[path]
		r, inRight := right[path]
		return inLeft && inRight && bytes.Equal(l, r)
	})
}

func (f files) flatten(prefix string, c *chartv2.Chart) {
	for _, file := range c.Raw {
		if file.Name != "Chart.lock" && file.Name != "requirements.lock" && !strings.HasPrefix(file.Name, "charts/") {
			f[prefix+file.Name] = file.Data
		}
	}
	// Metadata was decoded from JSON, so it encodes.
	f[prefix+chartFile], _ = json.Marshal(c.Metadata)
	for _, sub := range c.Dependencies() {
		f.flatten(fmt.Sprintf("%scharts/%s-%s/", prefix, sub.Name(), sub.Metadata.Version), sub)
	}
}
