package contents

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
)

// pattern selects images. A * in any of its parts stands for any text.
type pattern struct {
	// name matches a full name, and last its last element. last is nil if it would match any.
	name, last *regexp.Regexp
	// below matches the names that have the pattern's name as a directory.
	below *regexp.Regexp
	// tag and digest are empty if any will do.
	tag, digest string
}

// parsePattern reads NAME[:TAG][@DIGEST].
func parsePattern(text string) (*pattern, error) {
	name, digest, hasDigest := strings.Cut(strings.TrimSpace(text), "@")
	p, hasTag := &pattern{digest: strings.ToLower(digest)}, false
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, p.tag, hasTag = name[:colon], name[colon+1:], true
	}
	name = strings.ToLower(name)
	if !namePattern.MatchString(name) || (hasTag && !tagPattern.MatchString(p.tag)) || (hasDigest && !digestPattern.MatchString(p.digest)) {
		return nil, fmt.Errorf("%q is not a pattern of images: write NAME, NAME:TAG or NAME@DIGEST, with * for any text, such as nginx:1.25.*", text)
	}
	last := path.Base(name)
	p.below = regexp.MustCompile(`(^|/)` + glob(name) + `/`)
	switch {
	case !strings.Contains(name, "/") && strings.Contains(name, ".") && !strings.Contains(name, "*"):
		// It may be a registry, or an image's own name.
		p.name = regexp.MustCompile(`(^` + glob(name) + `/|/` + glob(name) + `$)`)
	case patch.HasRegistry(name):
		// A wildcard may stand for the library/ that would otherwise be added.
		full := patch.FullName(name)
		if !strings.Contains(name, "/library/") {
			full = strings.Replace(full, "docker.io/library/*", "docker.io/*", 1)
		}
		p.name = regexp.MustCompile(`^` + glob(full) + `$`)
	default:
		p.name = regexp.MustCompile(`(^|/)` + glob(name) + `$`)
	}
	if strings.Trim(last, "*") != "" {
		p.last = regexp.MustCompile(`/` + glob(last) + `$`)
	}
	return p, nil
}

var (
	namePattern   = regexp.MustCompile(`^[a-z0-9*][a-z0-9*._:-]*(/[a-z0-9*._-]+)*$`)
	tagPattern    = regexp.MustCompile(`^[\w*][\w*.-]*$`)
	digestPattern = regexp.MustCompile(`^[a-z0-9]+:[0-9a-f]+$`)
	// versionPattern matches 16 and 1.25.3, and neither a commit nor a date without dots.
	versionPattern = regexp.MustCompile(`^\d{1,4}(\.\d+)*$`)
)

func glob(text string) string { return strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `.*`) }

// judge compares one image. rules are the rewrites that it may have been through.
func (p *pattern) judge(text string, rules []v1alpha1.ImageRewrite) Finding {
	image, valid := patch.ParseImage(text)
	if !valid {
		return unknown("%s is no valid name of an image", text)
	}
	if p.digest != "" && image.Digest != "" && strings.HasPrefix(image.Digest, p.digest) {
		return Finding{Affected, text}
	}
	names := append(patch.Origins(image.Name, rules), image.Name)
	named, copied := slices.ContainsFunc(names, p.name.MatchString), p.last != nil && p.last.MatchString(image.Name)
	if !named && !copied && !slices.ContainsFunc(names, p.below.MatchString) {
		return Finding{Verdict: Unaffected}
	}
	tag, wanted := strings.TrimPrefix(image.Tag, "v"), strings.TrimPrefix(p.tag, "v")
	if image.Tag+image.Digest == "" {
		tag = "latest"
	}
	sameTag, _ := path.Match(wanted, tag) // a tag has none of the other special characters
	sameTag = sameTag && wanted != ""
	switch {
	case p.digest != "" && image.Digest != "" && !sameTag:
		return Finding{Verdict: Unaffected}
	case p.digest != "" && !sameTag:
		return unknown("%s has no digest to compare", text)
	case p.tag != "" && !sameTag && mayBeSame(tag, wanted):
		return unknown("the tag of %s does not tell", text)
	case p.tag != "" && !sameTag:
		return Finding{Verdict: Unaffected}
	case named:
		return Finding{Affected, text}
	case copied:
		return unknown("%s may be a copy of it", text)
	default:
		return unknown("%s has that name as a directory: add /* to the name to match it", text)
	}
}

// mayBeSame reports whether an image with a tag that differs from the wanted one may yet have that version: the tag is
// absent or no version, such as latest or a commit; it is wider, as 1.25 is than 1.25.3; or it is narrower, as 1.25.3-alpine is.
func mayBeSame(tag, wanted string) bool {
	core, _, _ := strings.Cut(strings.ReplaceAll(tag, "_", "-"), "-")
	if !versionPattern.MatchString(core) {
		return true
	}
	sameCore, _ := path.Match(wanted, core)
	return sameCore || strings.HasPrefix(wanted, core+".") || strings.HasPrefix(tag, wanted+".") || strings.HasPrefix(tag, wanted+"-")
}
