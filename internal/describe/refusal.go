package describe

import (
	"regexp"

	"github.com/pinion-fleet/pinion/internal/message"
)

// admissionNoise is what the API server puts before a refusal's own words.
var admissionNoise = regexp.MustCompile(`^(admission webhook "[^"]*" denied the request: )?(\S+ "[^"]*" is (invalid|forbidden): )?`)

// fieldNoise stands between a field and what is wrong with it. CEL rules give the value's type there.
var fieldNoise = regexp.MustCompile(`: Invalid value: ("(string|object)": )?`)

// Refusal returns the API server's answer without what it puts around a refusal's own words.
func Refusal(err error) string {
	return message.Clean(fieldNoise.ReplaceAllString(admissionNoise.ReplaceAllString(err.Error(), ""), ": "))
}
