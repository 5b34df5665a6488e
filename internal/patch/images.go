package patch

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const dockerHub = "docker.io"

// InjectedImage is what Istio's charts write for an image that its webhook fills in. The webhook looks for this very word.
const InjectedImage = "auto"

const (
	hostPattern    = `(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?`
	elementPattern = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
)

var (
	placePattern = regexp.MustCompile(`^` + hostPattern + `(?:/` + elementPattern + `)*/?$`)
	// imagePattern takes an image apart into its name, and its tag and digest.
	imagePattern = regexp.MustCompile(`^((?:` + hostPattern + `/)?` + elementPattern + `(?:/` + elementPattern + `)*)((?::\w[\w.-]*)?(?:@[\w+.-]+:[0-9a-fA-F]+)?)$`)
)

// CheckImages returns what is wrong with a list of image rewrites.
func CheckImages(images []v1alpha1.ImageRewrite, path *field.Path) (errs field.ErrorList) {
	for i, rule := range images {
		at := path.Index(i)
		found := slices.Concat(checkPlace(rule.From, at.Child("from")), checkPlace(rule.To, at.Child("to")))
		earlier := slices.IndexFunc(images[:i], func(other v1alpha1.ImageRewrite) bool { return within(fullPlace(rule.From), fullPlace(other.From)) })
		if len(found) == 0 && earlier >= 0 {
			found = invalid(at.Child("from"), "never applies, since %s comes first and fits the same images. Put the longer one first, or remove one", images[earlier].From)
		}
		errs = append(errs, found...)
	}
	return errs
}

func checkPlace(place string, path *field.Path) field.ErrorList {
	switch host, _, _ := strings.Cut(place, "/"); {
	case !placePattern.MatchString(place):
		return invalid(path, "%q is not a registry with an optional path. Write it as quay.io or quay.io/jetstack, with no scheme, tag, digest or wildcard", place)
	case !isRegistry(host):
		return invalid(path, "%q does not start with a registry, whose name has a dot or a port. For Docker Hub, write %s/%s", place, dockerHub, place)
	}
	return nil
}

// isRegistry reports whether container runtimes take the first element of a name for a host.
func isRegistry(element string) bool {
	return strings.ContainsAny(element, ".:") || element == "localhost"
}

// fullPlace spells a registry, with or without a path, in one way.
func fullPlace(place string) string {
	host, path, _ := strings.Cut(place, "/")
	return strings.TrimSuffix(RegistryHost(host)+"/"+path, "/")
}

// RegistryHost spells a registry's host in one way. Docker Hub has three names.
func RegistryHost(host string) string {
	if host = strings.ToLower(host); host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

// FullName spells out what an image's name leaves to the runtime: nginx is docker.io/library/nginx.
func FullName(name string) string {
	if !HasRegistry(name) {
		name = dockerHub + "/" + name
	}
	name = fullPlace(name)
	if path, onHub := strings.CutPrefix(name, dockerHub+"/"); onHub && !strings.Contains(path, "/") {
		return dockerHub + "/library/" + path
	}
	return name
}

// Image is the name of an image, taken apart.
type Image struct {
	// Name has its registry, and no tag or digest.
	Name string
	// Tag and Digest are empty if it has none.
	Tag, Digest string
}

// ParseImage reads a name as container runtimes do. It reports false for what is no image, such as a placeholder.
func ParseImage(text string) (Image, bool) {
	parts := imagePattern.FindStringSubmatch(text)
	if parts == nil {
		return Image{}, false
	}
	tag, digest, _ := strings.Cut(strings.TrimPrefix(parts[2], ":"), "@")
	return Image{Name: FullName(parts[1]), Tag: tag, Digest: strings.ToLower(digest)}, true
}

// HasRegistry reports whether an image's name starts with a registry.
func HasRegistry(name string) bool {
	host, _, hasPath := strings.Cut(name, "/")
	return hasPath && isRegistry(host)
}

// Origins returns the full names that some rules would rewrite to a full name.
func Origins(name string, rules []v1alpha1.ImageRewrite) (origins []string) {
	for _, rule := range rules {
		if to := fullPlace(rule.To); within(name, to) {
			origins = append(origins, fullPlace(rule.From)+name[len(to):])
		}
	}
	return origins
}

// within reports whether a name is a place, or below it.
func within(name, place string) bool { return name == place || strings.HasPrefix(name, place+"/") }

// rewriteImage applies the first rule that fits. What is no image, such as a placeholder, stays.
func rewriteImage(image string, rules []v1alpha1.ImageRewrite) string {
	parts := imagePattern.FindStringSubmatch(image)
	if parts == nil || image == InjectedImage {
		return image
	}
	name, version := FullName(parts[1]), parts[2]
	for _, rule := range rules {
		from, to := fullPlace(rule.From), fullPlace(rule.To)
		switch {
		case !within(name, from):
			continue
		case within(to, from) && within(name, to):
			return image // it names the mirror already
		case name == from && !strings.Contains(to, "/"):
			// A registry alone names no image, so the last element stays.
			return to + name[strings.LastIndex(name, "/"):] + version
		}
		return strings.TrimSuffix(rule.To, "/") + name[len(from):] + version
	}
	return image
}

// rewriteImages rewrites the images of every pod spec in an object, at any depth, so custom resources need no list of their own.
func rewriteImages(content any, rules []v1alpha1.ImageRewrite) {
	rewrite := func(holder any, key string) {
		fields, _ := holder.(map[string]any)
		if image, ok := fields[key].(string); ok {
			fields[key] = rewriteImage(image, rules)
		}
	}
	switch content := content.(type) {
	case []any:
		for _, item := range content {
			rewriteImages(item, rules)
		}
	case map[string]any:
		if content["kind"] == "Klusterlet" { // OCM's operator makes the klusterlet's agents from these
			for _, key := range []string{"imagePullSpec", "registrationImagePullSpec", "workImagePullSpec"} {
				rewrite(content["spec"], key)
			}
		}
		for key, value := range content {
			items, _ := value.([]any)
			for _, item := range items {
				switch fields, _ := item.(map[string]any); key {
				case "containers", "initContainers", "ephemeralContainers":
					rewrite(fields, "image")
				case "volumes":
					rewrite(fields["image"], "reference")
				}
			}
			rewriteImages(value, rules)
		}
	}
}
