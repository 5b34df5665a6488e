package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestVersionOf(t *testing.T) {
	for name, test := range map[string]struct {
		main debug.Module
		want string
	}{
		"an installed tag":               {debug.Module{Path: module, Version: "v0.7.0", Sum: "h1:x"}, "0.7.0"},
		"an installed prerelease":        {debug.Module{Path: module, Version: "v0.7.0-rc.1", Sum: "h1:x"}, "0.7.0-rc.1"},
		"an installed commit":            {debug.Module{Path: module, Version: "v0.7.1-0.20270310070000-0123456789ab", Sum: "h1:x"}, sourceVersion},
		"a checkout":                     {debug.Module{Path: module, Version: "(devel)"}, sourceVersion},
		"an edited checkout of a tag":    {debug.Module{Path: module, Version: "v0.7.0+dirty"}, sourceVersion},
		"a program that imports Pinion":  {debug.Module{Path: "example.com/manager", Version: "v3.0.0", Sum: "h1:x"}, sourceVersion},
		"a program without such details": {debug.Module{}, sourceVersion},
	} {
		if got := versionOf(test.main); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
