package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// respellable matches a surrogate pair, any other escape, or a character that YAML allows only as an escape.
	respellable = regexp.MustCompile(`(?i:\\ud[89ab]..\\ud[c-f]..)|\\.|[\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
)

// respellJSON returns JSON in a form that the YAML parser takes. Other text is returned as it is.
//
// The YAML parser refuses some of what kubectl takes in a JSON file: a leading tab, the escape \/ that
// PHP writes, the surrogate pairs that Python writes, and control characters. A JSON parser would give no lines.
func respellJSON(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(quoted []byte) []byte {
		respelt := respellable.ReplaceAllFunc(quoted, respell)
		// A string that has become shorter is padded, so that what follows it stays in its column.
		return append(respelt, bytes.Repeat([]byte(" "), max(0, len(quoted)-len(respelt)))...)
	})
}

func respell(match []byte) []byte {
	var character string
	switch {
	case string(match) == `\/`:
		return []byte("/")
	case match[0] == '\\' && len(match) == 2:
		return match
	}
	if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, match), &character); err != nil {
		return match
	}
	return fmt.Appendf(nil, `\U%08X`, []rune(character)[0])
}
