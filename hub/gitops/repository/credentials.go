package repository

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	defaultAuthorName  = "Pinion"
	defaultAuthorEmail = "pinion@pinion.invalid"
	// Forges take any user name with a token, except that GitHub's apps must use this one.
	defaultUsername = "x-access-token"
	maxQuoteBytes   = 300
)

// Credentials say who Pinion is to a server, and which servers it trusts. The zero value is
// anonymous, and trusts the system's CAs.
type Credentials struct {
	username, password, bearerToken, token string
	identity                               ssh.Signer
	knownHosts                             *knownhosts.HostKeyDB
	roots                                  *x509.CertPool // nil means the system's
	authorName, authorEmail                string
}

// CredentialsFrom reads a Secret's data. It takes the keys that Flux takes (username, password,
// bearerToken, identity, known_hosts, ca.crt), and token, authorName and authorEmail. With an
// encrypted identity, password is its passphrase.
func CredentialsFrom(secretData map[string][]byte) (Credentials, error) {
	text := func(key string) string {
		decoded, _, _ := transform.String(textunicode.BOMOverride(transform.Nop), string(secretData[key])) // These decoders do not fail.
		return strings.TrimRight(strings.ReplaceAll(decoded, "\r\n", "\n"), "\r\n")
	}
	word := func(key string) string { return strings.TrimSpace(text(key)) }
	for _, key := range []string{"username", "password", "bearerToken", "token", "authorName", "authorEmail"} {
		if strings.ContainsFunc(word(key), unicode.IsControl) {
			return Credentials{}, badSecret("%s has a line break or a control character inside. Store it as one line of UTF-8.", key)
		}
	}
	c := Credentials{
		username: word("username"), password: text("password"), bearerToken: word("bearerToken"), token: word("token"),
		authorName: word("authorName"), authorEmail: word("authorEmail"),
	}
	if strings.ContainsAny(c.authorName+c.authorEmail, "<>") {
		return Credentials{}, badSecret("authorName or authorEmail has < or >. Give the name and the address alone, each in its own key.")
	}
	if identity := word("identity"); identity != "" {
		var err error
		c.identity, err = ssh.ParsePrivateKey([]byte(identity))
		if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
			if c.identity, err = ssh.ParsePrivateKeyWithPassphrase([]byte(identity), []byte(c.password)); err != nil {
				return Credentials{}, badSecret("identity is encrypted, and password does not open it. Put the key's passphrase in password.")
			}
			c.password = "" // A passphrase is for no server.
		}
		if err != nil {
			return Credentials{}, badSecret("identity is not a private key. Store the file that ssh-keygen wrote, not the one that ends in .pub.")
		}
	}
	if hosts := word("known_hosts"); hosts != "" {
		var err error
		if c.knownHosts, err = parseKnownHosts(hosts); err != nil {
			return Credentials{}, err
		}
	}
	if ca := cmp.Or(word("ca.crt"), word("caFile")); ca != "" {
		var err error
		if c.roots, err = x509.SystemCertPool(); err != nil {
			c.roots = x509.NewCertPool()
		}
		if !c.roots.AppendCertsFromPEM([]byte(ca)) {
			return Credentials{}, badSecret("ca.crt holds no certificate. Store the CA in PEM form, starting with -----BEGIN CERTIFICATE-----.")
		}
	}
	return c, nil
}

func badSecret(format string, args ...any) *Error {
	return Errorf(v1alpha1.ReasonGitDenied, "The Secret's "+format, args...)
}

// parseKnownHosts goes through a file, which is all that the library reads.
func parseKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "pinion-known-hosts-")
	if err != nil {
		return nil, diskError(err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(text + "\n")
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, diskError(err)
	}
	hosts, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, badSecret("known_hosts cannot be read. Store lines of the form HOST TYPE KEY, as ssh-keyscan prints them.")
	}
	return hosts, nil
}

// String keeps credentials out of logs.
func (Credentials) String() string { return "[credentials]" }

// GoString keeps credentials out of logs.
func (c Credentials) GoString() string { return c.String() }

// APIToken returns the token for a forge's API, or "" if there is none.
func (c Credentials) APIToken() string {
	return cmp.Or(c.token, c.bearerToken, strings.TrimSpace(c.password))
}

// authorization returns the header for Git over HTTP, or "".
func (c Credentials) authorization() string {
	switch password := cmp.Or(c.password, c.token); {
	case c.bearerToken != "":
		return "Bearer " + c.bearerToken
	case password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(cmp.Or(c.username, defaultUsername)+":"+password))
	}
	return ""
}

// Quote makes a server's text fit for a message: one short line, without these credentials.
func (c Credentials) Quote(text string) string {
	_, header, _ := strings.Cut(c.authorization(), " ")
	var secrets []string
	for _, secret := range []string{c.password, c.bearerToken, c.token, strings.TrimRight(header, "=")} {
		if clean := message.Clean(secret); clean != "" {
			secrets = append(secrets, clean, url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	// One secret may contain another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	text = message.Clean(text)
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	if len(text) > maxQuoteBytes {
		// Only the start is kept: a long answer was not read to its end, and may stop inside a secret.
		return strings.ToValidUTF8(text[:maxQuoteBytes], "") + " ..."
	}
	return strings.TrimRight(text, ".")
}
