// Package contents finds the images that manifests name, and judges whether a
// cluster runs a given image or application version. Where it cannot be sure that a
// cluster does not, it says so.
package contents

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/patch"
)

// New returns contents that fit a status.
func New(appVersion string, images []string) *v1alpha1.Contents {
	c := &v1alpha1.Contents{AppVersion: message.Truncate(message.Clean(appVersion), v1alpha1.MaxAppVersionBytes)}
	for _, image := range slices.Compact(slices.Sorted(slices.Values(images))) {
		switch _, valid := patch.ParseImage(image); {
		case !valid || len(image) > v1alpha1.MaxImageBytes:
			c.Incomplete = "a container's image is a placeholder, or no valid name"
		case len(c.Images) == v1alpha1.MaxImages:
			c.Incomplete = fmt.Sprintf("it has more than %d images", v1alpha1.MaxImages)
		default:
			c.Images = append(c.Images, image)
		}
	}
	return c
}

// OfManifests returns the contents of some streams of YAML or JSON documents.
func OfManifests(appVersion string, manifests ...string) *v1alpha1.Contents {
	images, err := ImagesInManifest(strings.Join(manifests, "\n---\n"))
	c := New(appVersion, images)
	if err != nil {
		c.Incomplete = err.Error()
	}
	return c
}

// ImagesInManifest returns the images that a stream of YAML or JSON documents names. It fails if one that may name any cannot be read.
func ImagesInManifest(manifest string) (images []string, err error) {
	for document := range strings.SplitSeq(manifest, "\n---") {
		// CRDs are the bulk of many charts, and are not worth decoding.
		if !mentionsImage(document) || strings.Contains(document, "\nkind: CustomResourceDefinition") {
			continue
		}
		var object map[string]any
		if yaml.Unmarshal([]byte(document), &object) != nil {
			// The parser's own words could quote a secret.
			err = errors.New("one of its manifests is not valid YAML")
		}
		images = append(images, ImagesIn(object)...)
	}
	return images, err
}

func mentionsImage(text string) bool {
	return strings.Contains(text, "image") || strings.Contains(text, "Image") || strings.Contains(text, "IMAGE")
}

// ImagesIn returns the images that an object names at any depth: those of containers and volumes,
// and those that an operator is told of, in a field, a variable or a flag whose name has the word "image".
func ImagesIn(object map[string]any) (images []string) {
	var visit func(key string, content any)
	visit = func(key string, content any) {
		switch content := content.(type) {
		case []any:
			for i, item := range content {
				if flag, _ := content[max(i-1, 0)].(string); i > 0 && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
					images = appendIfImage(images, flag, item)
				}
				visit(key, item)
			}
		case map[string]any:
			if content["kind"] == "Secret" || content["kind"] == "CustomResourceDefinition" {
				return
			}
			if name, isVariable := content["name"].(string); isVariable {
				images = appendIfImage(images, name, content["value"])
			}
			images = appendIfImage(images, key, joinedImage(content))
			for field, value := range content {
				if image, _ := value.(string); image != "" && isRunImage(key, field) {
					images = append(images, strings.TrimSpace(image))
				} else {
					visit(field, value)
				}
			}
		case string:
			if flag, value, found := strings.Cut(content, "="); found && strings.HasPrefix(flag, "-") {
				images = appendIfImage(images, flag, value)
			}
			images = appendIfImage(images, key, content)
		}
	}
	visit("", object)
	return images
}

// isRunImage reports whether a field, of an object under the key parent, is one from which the kubelet pulls.
func isRunImage(parent, field string) bool {
	switch parent {
	case "containers", "initContainers", "ephemeralContainers":
		return field == "image"
	default:
		return parent == "image" && field == "reference"
	}
}

// credentialName matches the names of settings such as IMAGE_PULL_AUTH, whose user:password looks like a name with a tag.
var credentialName = regexp.MustCompile(`(?i)(secret|password|passwd|token|auth|credential|creds|login|key)s?$`)

// appendIfImage adds the images in a value whose name speaks of one: its words that have a tag or a
// digest, and so can hardly be anything else. A value may list several, as in "3.9=kafka:3.9,4.0=kafka:4.0".
func appendIfImage(images []string, name string, value any) []string {
	text, _ := value.(string)
	if !mentionsImage(name) || credentialName.MatchString(name) {
		return images
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '=' }) {
		if image, valid := patch.ParseImage(word); valid && image.Tag+image.Digest != "" {
			images = append(images, word)
		}
	}
	return images
}

// joinedImage returns the image that an object gives in parts, as in {registry: quay.io, repository: a/b, tag: v1}, or "".
func joinedImage(parts map[string]any) string {
	text := func(field string) string { s, _ := parts[field].(string); return s }
	name, tag := cmp.Or(text("repository"), text("name")), text("tag")
	if name == "" || tag == "" {
		return ""
	}
	return path.Join(text("registry"), name) + ":" + tag
}
