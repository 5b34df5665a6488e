package dist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/internal/image"
)

// ParsePlatforms reads a list such as "linux/amd64 darwin/arm64", and returns
// its platforms in order, each once.
func ParsePlatforms(list string) ([]image.Platform, error) {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	if len(names) == 0 {
		return nil, errors.New("no platform is named: give one, such as linux/amd64")
	}
	slices.Sort(names)
	var platforms []image.Platform
	for _, name := range slices.Compact(names) {
		system, architecture, _ := strings.Cut(name, "/")
		if system != "linux" && system != "darwin" || architecture == "" || strings.Contains(architecture, "/") {
			return nil, fmt.Errorf("cannot build for %q: give linux/ARCH or darwin/ARCH, such as darwin/arm64", name)
		}
		platforms = append(platforms, image.Platform{OS: system, Architecture: architecture})
	}
	return platforms, nil
}
