package giturl

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]URL{
		" HTTPS://Git.Example:443/Org/repo.git/\r\n": {HTTPS, "", "git.example", "", "/Org/repo.git"}, //nolint:gocritic // As it is pasted.
		"https://git.example/My%20Team/_git/repo":    {HTTPS, "", "git.example", "", "/My Team/_git/repo"},
		"ssh://git@git.example:2222/org/repo":        {SSH, "git", "git.example", "2222", "/org/repo"},
		"ssh://git.example/~me/repo":                 {SSH, "", "git.example", "", "~me/repo"},
		"git@git.example:org/repo.git":               {SSH, "git", "git.example", "", "org/repo.git"},
		"git.example:/srv/repo":                      {SSH, "", "git.example", "", "/srv/repo"},
		"git@[2001:db8::1]:repo":                     {SSH, "git", "2001:db8::1", "", "repo"},
		"http://localhost:3000/org/repo":             {HTTP, "", "localhost", "3000", "/org/repo"},
		"git://[::1]/repo":                           {Git, "", "::1", "", "/repo"},
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
		if got, err := Parse(want.String()); got != want || err != nil {
			t.Errorf("%s: read back as %#v, %v", want, got, err)
		}
	}
}

func TestParseRefusesWithoutQuoting(t *testing.T) {
	for phrase, texts := range map[string][]string{
		"local path":    {"/srv/hunter2", "./repo", "~/repo", "file:///srv/repo", `C:\repo`},
		"not encrypted": {"http://git.example/r", "git://git.example/r", "http://127.0.0.1.example/r", "http://localhost.example/r"},
		"in the Secret": {"https://me:hunter2@git.example/r", "https://hunter2@git.example/r", "ssh://git:hunter2@git.example/r", "me:hunter2@git.example:r"},
		"after ? or #":  {"https://git.example/r?token=hunter2", "https://git.example/r#main"},
		"no repository": {"https://git.example/", "git@git.example:"},
		"not supported": {"oci://git.example/r"},
		"out of range":  {"https://git.example:70000/r"},
		"longer than":   {"https://git.example/" + strings.Repeat("r", MaxURLBytes)},
		"cannot be read": {
			"", "git.example/org/repo", "https:/git.example/r", `"https://git.example/r"`, "git clone https://git.example/r", "https://me:hunter2/x@git.example/r",
			"ext::sh", "git@-option:r", "git@git.example:--help", "https://git.example/r%0a", "https:///r",
		},
	} {
		for _, text := range texts {
			if got, err := Parse(text); err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %#v, %v, want %q", text, got, err, phrase)
			}
		}
	}
}

func TestCheckAPI(t *testing.T) {
	for text, ok := range map[string]bool{
		"https://api.example": true, "http://127.0.0.1:3000/api/v1": true,
		"http://api.example": false, "api.example": false, "ssh://api.example": false, "https://token@api.example": false, "": false,
	} {
		if err := CheckAPI(text); (err == nil) != ok {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestCheckBranch(t *testing.T) {
	for _, name := range []string{"main", "release/1.2", "pinion/a+b", "é", "a@b"} {
		if err := CheckBranch(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{
		"", "HEAD", "@", "refs/heads/main", "-x", "a b", "main\n", "a..b", "a//b", "/a", "a/", "a.", "a/.b", "a.lock/b", "a@{1}", "a:b", "a*", "\xff",
		strings.Repeat("a", MaxBranchBytes+1),
	} {
		if CheckBranch(name) == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}
