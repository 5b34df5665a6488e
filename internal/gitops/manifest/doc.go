// Package manifest finds Pinion's objects in a tree of YAML and JSON files, and changes the
// versions of pins there.
//
// Kustomize's own library says what a kustomization builds. It never sees the tree: it gets a copy
// in memory that has only Pinion's objects, their patches, and paths that this package made up. So it
// cannot fetch a remote base, run a plugin or Helm, or read another file. Each patch in that copy also
// records which fields it sets, which is how a built field leads back to a file and a line.
//
// An edit changes the characters of one version, for one cluster, and no other byte. A pin for which
// that cannot be shown has a Problem, and is left alone.
package manifest

import "errors"

// The limits of a tree.
const (
	// MaxFileSize is the size in bytes past which a file is passed over.
	MaxFileSize = 8 << 20
	// MaxFiles is the number of files and folders, of any kind, past which a tree is refused.
	MaxFiles = 200_000
	// MaxTreeSize is the size in bytes of the YAML and JSON to be read, past which a tree is refused.
	MaxTreeSize = 256 << 20
	// MaxValues is the number of parsed keys and values past which a tree is refused.
	MaxValues = 1_600_000
	// MaxBatchValues is the number of keys and values that kustomize may be given at once. Longer ones count as several.
	MaxBatchValues = 200_000
	// MaxSteps is the work past which a tree is refused. It admits 10,000 clusters with five patched pins each.
	// The work is estimated before kustomize starts, because it cannot be interrupted.
	MaxSteps = 3_000_000
	// MaxCacheSize is the number of bytes that a Cache keeps of one Read. What does not fit is built again.
	MaxCacheSize = 32 << 20
)

// ErrTooLarge is wrapped by the error for a tree past a limit.
var ErrTooLarge = errors.New("the tree is too large")
