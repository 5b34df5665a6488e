// Package giturl checks the addresses and branch names of Git repositories, with no I/O.
//
// An address that it accepts names a server, holds no secret, and is encrypted unless the server is
// on loopback. Its errors never quote an address, which might hold a secret.
package giturl

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/pinion-fleet/pinion/internal/loopback"
)

// Limits on what is accepted, in bytes.
const (
	// MaxURLBytes is the API's limit on a repository's url and a forge's apiURL.
	MaxURLBytes = 1024
	// MaxBranchBytes is below the API's 255: git updates a branch through a file
	// named BRANCH.lock, and file systems allow 255 bytes in a name.
	MaxBranchBytes = 250
)

// Scheme is how a repository is reached.
type Scheme string

// The schemes. HTTP and Git are accepted on loopback only.
const (
	HTTPS Scheme = "https"
	SSH   Scheme = "ssh"
	HTTP  Scheme = "http"
	Git   Scheme = "git"
)

var defaultPorts = map[Scheme]string{HTTPS: "443", SSH: "22", HTTP: "80", Git: "9418"}

// URL is the address of a repository. URLs can be compared.
type URL struct {
	Scheme Scheme
	// User is the SSH login, or empty.
	User string
	// Host is in lower case, with no brackets.
	Host string
	// Port is empty for the scheme's own port.
	Port string
	// Path is unescaped. It starts with a slash, unless it is relative to an SSH login's home.
	Path string
}

var (
	scpLike  = regexp.MustCompile(`^(?:([^@/]+)@)?(\[[^\[\]]*:[^\[\]]*\]|[^@:/\[\]]+):(.*)$`)
	hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]*$`)

	errForm   = errors.New("the URL cannot be read: give one such as https://HOST/OWNER/REPOSITORY.git or git@HOST:OWNER/REPOSITORY.git, without quotes or spaces")
	errLocal  = errors.New("the URL is a local path, which the hub cannot use: give the repository's https:// or ssh:// address")
	errSecret = errors.New("the URL holds a user name, password or token: remove the part before @, and put the credentials in the Secret")
)

// Parse reads https://, ssh:// and user@host:path addresses, and http:// and git:// on loopback.
//
// go-git's NewEndpoint cannot check what a person types. It takes git.example/org/repo for a local
// path, https:/git.example/r for a host named https, and git@[2001:db8::1]:repo for a host named
// [2001, and its errors quote a password.
func Parse(text string) (URL, error) {
	u, err := parse(text)
	switch {
	case err != nil:
		return URL{}, err
	case (u.Scheme == HTTP || u.Scheme == Git) && !loopback.Is(u.Host):
		return URL{}, fmt.Errorf("%s:// is not encrypted, and is allowed on loopback only: use https:// or ssh://", u.Scheme)
	case u.Path == "":
		return URL{}, errors.New("the URL names no repository: add its path, as in https://HOST/OWNER/REPOSITORY.git")
	}
	return u, nil
}

// CheckAPI checks the address of a forge's API: https://, or http:// on loopback.
func CheckAPI(text string) error {
	if lower := strings.ToLower(strings.TrimSpace(text)); !strings.HasPrefix(lower, "https://") && !strings.HasPrefix(lower, "http://") {
		return errors.New("the API's address must start with https://, as in https://HOST/api/v4")
	}
	u, err := parse(text)
	if err == nil && u.Scheme == HTTP && !loopback.Is(u.Host) {
		return errors.New("http:// is not encrypted, and is allowed on loopback only: use https://")
	}
	return err
}

func parse(text string) (u URL, err error) {
	text = strings.TrimSpace(text)
	switch {
	case len(text) > MaxURLBytes:
		return u, fmt.Errorf("the URL is longer than %d bytes: give only the repository's address", MaxURLBytes)
	case text == "" || strings.ContainsFunc(text, unicode.IsSpace) || strings.ContainsAny(text, `"'`):
		return u, errForm
	case strings.ContainsAny(text[:1], `/.~\`) || strings.HasPrefix(strings.ToLower(text), "file:") || strings.IndexByte(text, ':') == 1:
		return u, errLocal
	case strings.ContainsAny(text, "?#"):
		return u, errors.New("the URL has a part after ? or #: remove it; the branch, the path and the credentials have fields of their own")
	case strings.Contains(text, "://"):
		u, err = parseURL(text)
	default:
		u, err = parseSCP(text)
	}
	if err != nil {
		return u, err
	}
	u.Host, u.Path = strings.ToLower(u.Host), strings.TrimRight(u.Path, "/")
	// In either form of an SSH address, /~ starts a path in a home folder.
	if u.Scheme == SSH && strings.HasPrefix(u.Path, "/~") {
		u.Path = u.Path[1:]
	}
	if _, err := netip.ParseAddr(u.Host); err != nil && !hostName.MatchString(u.Host) {
		return u, errForm
	}
	// A server would take a leading dash for an option.
	if strings.HasPrefix(u.Path, "-") || !printable(u.User+u.Path) {
		return u, errForm
	}
	return u, nil
}

func parseURL(text string) (URL, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return URL{}, errForm
	}
	u := URL{Scheme: Scheme(parsed.Scheme), User: parsed.User.Username(), Host: parsed.Hostname(), Path: parsed.Path}
	if defaultPorts[u.Scheme] == "" {
		return u, errors.New("the URL's scheme is not supported: use https:// or ssh://")
	}
	// Over HTTP a user name alone is often a token.
	if _, password := parsed.User.Password(); password || (parsed.User != nil && u.Scheme != SSH) {
		return u, errSecret
	}
	if port := parsed.Port(); port != "" && port != defaultPorts[u.Scheme] {
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return u, errors.New("the URL's port is out of range: give one from 1 to 65535")
		}
		u.Port = port
	}
	return u, nil
}

func parseSCP(text string) (URL, error) {
	match := scpLike.FindStringSubmatch(text)
	if match == nil {
		return URL{}, errForm
	}
	u := URL{Scheme: SSH, User: match[1], Host: strings.Trim(match[2], "[]"), Path: match[3]}
	if strings.Contains(u.User, ":") || strings.Contains(u.Path, "@") {
		return u, errSecret
	}
	// Neither a mistyped https:/host/path nor a remote helper's name::address is a host.
	if defaultPorts[Scheme(strings.ToLower(u.Host))] != "" || strings.HasPrefix(u.Path, ":") {
		return u, errForm
	}
	return u, nil
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Address returns the host and port to dial.
func (u URL) Address() string {
	if u.Port == "" {
		return net.JoinHostPort(u.Host, defaultPorts[u.Scheme])
	}
	return net.JoinHostPort(u.Host, u.Port)
}

// Authority returns the host, and the port unless it is the scheme's own, as a URL spells them.
func (u URL) Authority() string { return strings.TrimSuffix(net.JoinHostPort(u.Host, u.Port), ":") }

// String returns the address in a form that Parse and git read.
func (u URL) String() string {
	full := url.URL{Scheme: string(u.Scheme), Host: u.Authority(), Path: u.Path}
	if u.User != "" {
		full.User = url.User(u.User)
	}
	switch {
	case u.Path == "" || u.Path[0] == '/' || u.Path[0] == '~':
		return full.String()
	case u.User == "":
		return full.Host + ":" + u.Path
	}
	return u.User + "@" + full.Host + ":" + u.Path
}

// CheckBranch checks a branch's short name by the rules of git check-ref-format --branch.
func CheckBranch(name string) error {
	switch {
	case name == "":
		return errors.New("the branch has no name: give one such as main")
	case len(name) > MaxBranchBytes:
		return fmt.Errorf("the branch's name is longer than %d bytes: use a shorter one", MaxBranchBytes)
	case strings.HasPrefix(name, "refs/") || name == "HEAD" || name == "@":
		return fmt.Errorf("%q is not a branch's short name: give one such as main", name)
	}
	if !printable(name) || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fmt.Errorf("%q cannot be a Git branch: give the name as git branch prints it, such as main or release/1.2", name)
	}
	return nil
}
