package giturl

import (
	"net/url"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/internal/loopback"
)

// An address means the same when it is printed, to this package and to the HTTP client, and an error never quotes one.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"https://Git.example:8443/org/hunter2.git/", "git@git.example:org/repo.git", "ssh://git@[::1]:2222/~/repo", "git://localhost/r", "[::1]:r",
		"http://127.0.0.1:80/a%20b", "https://me:hunter2@git.example/r", "git@git.example:/srv/r", "git.example:~me/r",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := Parse(text)
		if err != nil {
			if strings.Contains(err.Error(), "hunter2") {
				t.Fatalf("the error quotes the address: %v", err)
			}
			return
		}
		printed := u.String()
		if again, err := Parse(printed); again != u && len(printed) <= MaxURLBytes {
			t.Fatalf("%q is %#v, printed as %q, which is %#v, %v", text, u, printed, again, err)
		}
		if u.Scheme == SSH {
			return
		}
		standard, err := url.Parse(printed)
		if err != nil || standard.User != nil || standard.Hostname() != u.Host || (u.Scheme != HTTPS && !loopback.Is(standard.Hostname())) {
			t.Fatalf("%q is printed as %q, which leads to %v, %v", text, printed, standard, err)
		}
	})
}

func TestTheLongestAddressAndBranchAreAccepted(t *testing.T) {
	const server = "https://git.example/"
	longest := server + strings.Repeat("r", 1024-len(server)) // as in the CRDs
	if _, err := Parse(longest); err != nil {
		t.Error(err)
	}
	if _, err := Parse(longest + "r"); err == nil {
		t.Error("an address that the API server refuses is accepted")
	}
	if err := CheckBranch(strings.Repeat("b", MaxBranchBytes)); err != nil {
		t.Error(err)
	}
}
