package health

import "strings"

// sameImage reports whether got is the image that want names, allowing for what
// admission webhooks and runtimes do to a reference: they move it to another
// registry or path, spell out "latest", and add a digest or put one in place of
// the tag. Only the last hides a difference, so it does not count as the same.
func sameImage(want, got string) bool {
	wantName, wantDigest := splitImage(want)
	gotName, gotDigest := splitImage(got)
	if wantDigest != "" {
		return wantDigest == gotDigest
	}
	return wantName == gotName
}

// splitImage gives the last path element with its tag, and the digest. It does not use
// go-containerregistry's name.ParseReference, which drops the tag from name:tag@digest.
func splitImage(reference string) (name, digest string) {
	name, digest, _ = strings.Cut(reference, "@")
	name = name[strings.LastIndex(name, "/")+1:]
	return strings.TrimSuffix(name, ":latest"), digest
}
