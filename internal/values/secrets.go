package values

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// SecretLooking returns, sorted, the dotted paths of the values that look like
// passwords, tokens or private keys, by their names or by their form. The name
// of a Secret, a path and a reference such as ${TOKEN} do not.
//
// Helm replaces a list as a whole, so a secret inside one gives the list's path.
func (v Values) SecretLooking() []string {
	paths := secretPaths(v, ordinary)
	slices.Sort(paths)
	return paths
}

// SecretLookingTexts returns the texts that look secret, each by itself even if it is in a list.
func (v Values) SecretLookingTexts() (texts []string) {
	var visit func(key string, value any, siblings map[string]any, around surroundings)
	visit = func(key string, value any, siblings map[string]any, around surroundings) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				visit(name, field, value, around.below(key, siblings))
			}
		case []any:
			for _, item := range value {
				visit(key, item, siblings, around)
			}
		case string:
			if holdsSecret(key, value, siblings, around) {
				texts = append(texts, value)
			}
		}
	}
	visit("", map[string]any(v), nil, ordinary)
	return texts
}

// surroundings is what the keys above a value say about it.
type surroundings int

const (
	ordinary surroundings = iota
	// inReference is below a key such as existingSecret or secretKeyRef, where values are names.
	inReference
	// inSecret is below a key such as stringData, where every value is secret.
	inSecret
)

func secretPaths(fields map[string]any, around surroundings) (paths []string) {
	for key, value := range fields {
		if below, ok := value.(map[string]any); ok {
			for _, rest := range secretPaths(below, around.below(key, fields)) {
				paths = append(paths, escape(key)+"."+rest)
			}
		} else if holdsSecret(key, value, fields, around) {
			paths = append(paths, escape(key))
		}
	}
	return paths
}

var (
	referenceKey = regexp.MustCompile(`^(use )?existing |(^| )(ref|refs|selector|labels|key mapping|secret keys|value from)$`)
	contentsKey  = regexp.MustCompile(`(^| )(string data|secret data|secret contents|secret values|secret env|env render secret)$`)
	namingKey    = regexp.MustCompile(`(^| )(existing (\w+ )*secret( name)?|secret name|secret ref)$`)
)

func (s surroundings) below(key string, siblings map[string]any) surroundings {
	switch name := words(key); {
	case contentsKey.MatchString(name), key == "data" && siblings["kind"] == "Secret":
		return inSecret
	case referenceKey.MatchString(name):
		return inReference
	default:
		return s
	}
}

func holdsSecret(key string, value any, siblings map[string]any, around surroundings) bool {
	// In a list of environment variables, the name is beside the value.
	if name, ok := siblings["name"].(string); ok && key == "value" {
		key = name
	}
	switch value := value.(type) {
	case map[string]any:
		return len(secretPaths(value, around.below(key, siblings))) > 0
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsSecret(key, item, siblings, around) })
	case float64, int64:
		return around != inReference && passwordKey.MatchString(words(key))
	case string:
		switch {
		case wholeExpression.MatchString(value):
			return secretForm.MatchString(value)
		case containsSecret(value):
			return true
		case around == inReference, keyOfNamedSecret(key, siblings):
			return false
		default:
			return secretSetting(key, value) || (around == inSecret && !notASecret.MatchString(value))
		}
	default:
		return false
	}
}

// keyOfNamedSecret recognizes secretKey beside secretName, where it says which entry to read.
func keyOfNamedSecret(key string, siblings map[string]any) bool {
	if !strings.HasSuffix(words(key), "secret key") {
		return false
	}
	for other, value := range siblings {
		if name, _ := value.(string); name != "" && namingKey.MatchString(words(other)) {
			return true
		}
	}
	return false
}

// These match a key's words, in lower case and with spaces between.
var (
	passwordKey = regexp.MustCompile(`(password|passwd|passphrase)$|(^| )pwd$|^((db|smtp|auth|admin|root|user|bind|redis|default) )?pass$|(default|db|smtp) pass$|requirepass$`)
	tokenKey    = regexp.MustCompile(`token$|(^| )(apikey|secretkey|privatekey|clientsecret|dockerconfigjson)$|` +
		`(^| )(api|app|application|secret|secret access|private|encryption|licen[cs]e|master|signing|auth|account|shared|routing|integration) key( base)?$|` +
		`(^| )(client|cookie|jwt|shared|session|signing|hmac|app|api|consumer|oauth) secret$`)
	// ambiguousKey as often holds the name of a Secret as a secret.
	ambiguousKey = regexp.MustCompile(`(^| )(secret|credential|credentials)$`)
	// aboutSecretKey is about a secret, whatever it ends with.
	aboutSecretKey = regexp.MustCompile(`(^| )existing |^(use|enable|disable|create|generate|mount|automount|require|allow) |(password|token) secret key$`)
)

var (
	// notASecret matches switches, references that something else fills in, paths and plain addresses.
	notASecret = regexp.MustCompile(`^\s*$|^(?i:true|false|yes|no|on|off|none|null|auto|enabled|disabled)$|` +
		`^\$(\{.*\}|\(.*\)|[A-Z_][A-Z0-9_]*|__\w+\{.*\}|[a-z][\w-]*[.:][\w.:-]+)$|\{\{.*\}\}|^<.*>$|^(vault:|ref\+|ENC\[)|` +
		`^(/[a-z0-9_.-]+){2,}$|^[a-z]+://[^@?]*$`)
	// wholeExpression matches a profile's expression with no text around it.
	wholeExpression = regexp.MustCompile(`^\$\{\{(?:[^}]|\}[^}])*\}\}+\s*$`)
	objectName      = regexp.MustCompile(`^([a-z0-9-]+/)?[a-z0-9][a-z0-9.-]*$`)
	randomText      = regexp.MustCompile(`^[a-z0-9]{20,}$|^[0-9a-f-]{32,}$`)
)

// secretSetting judges a text by the name that it is set under.
func secretSetting(key, value string) bool {
	switch name := words(key); {
	case notASecret.MatchString(value), aboutSecretKey.MatchString(name):
		return false
	case passwordKey.MatchString(name), tokenKey.MatchString(name):
		return true
	default:
		return ambiguousKey.MatchString(name) && (!objectName.MatchString(value) || (randomText.MatchString(value) && strings.ContainsAny(value, "0123456789")))
	}
}

var (
	// secretForm matches a private key, the tokens that announce themselves, and a webhook's secret address.
	secretForm = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY|\b(gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abp]-[\w-]{20,})|` +
		`\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}|hooks\.slack\.com/services/\w+/\w+/\w+`)
	addressPassword = regexp.MustCompile(`[a-z]://[^\s/:@]*:([^\s/@]+)@`)
	// setting matches a line of a configuration file, a flag, or a part of a connection string.
	setting = regexp.MustCompile(`(?m)(?:^[ \t-]*|[;?&,{][ \t]*| --?)["']?([A-Za-z][\w.-]*)["']?(?:[ \t]*=[ \t]*|:[ \t]+|:")["']?([^\s"';&,|>]+)(?:["';&,]|[ \t]*\r?$| -)`)
)

// containsSecret judges a text by itself.
func containsSecret(text string) bool {
	if decoded, err := base64.StdEncoding.DecodeString(text); secretForm.MatchString(text) || (err == nil && secretForm.Match(decoded)) {
		return true
	}
	for _, match := range addressPassword.FindAllStringSubmatch(text, -1) {
		if !notASecret.MatchString(match[1]) {
			return true
		}
	}
	// Each search resumes at the end of a value, since what ends one setting may begin the next.
	for at := setting.FindStringSubmatchIndex(text); at != nil; at = setting.FindStringSubmatchIndex(text) {
		if secretSetting(text[at[2]:at[3]], text[at[4]:at[5]]) {
			return true
		}
		text = text[at[5]:]
	}
	return false
}

var (
	wordStart   = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	punctuation = regexp.MustCompile(`[^a-z0-9]+`)
)

// words gives "api key" for apiKey, APIKey, api-key and API_KEY.
func words(key string) string {
	spaced := strings.ToLower(wordStart.ReplaceAllString(key, "$1$3 $2$4"))
	return strings.TrimSpace(punctuation.ReplaceAllString(spaced, " "))
}
