// Package manifest finds Pinion's objects in a tree of YAML and JSON files, as
// kustomize would assemble them, and changes the versions of pins there.
//
// It only reads the file system that it is given. Every value remembers where it
// was written, so a version that a patch sets is edited in that patch. An edit
// changes the characters of one version, for one cluster, and no other byte; a pin
// for which that cannot be shown has a Problem and is left alone.
package manifest

import "errors"

// The limits of a tree.
const (
	// MaxFileSize is the size in bytes past which a file is passed over.
	MaxFileSize = 8 << 20
	// MaxAliasValues is the number of values that a file's aliases may expand to. Past it, the file is passed over.
	MaxAliasValues = 1_000_000
	// MaxFiles is the number of files and folders, of any kind, past which a tree is refused.
	MaxFiles = 200_000
	// MaxTreeSize is the size in bytes of the YAML and JSON to be read, past which a tree is refused.
	MaxTreeSize = 256 << 20
	// MaxValues is the number of parsed keys and values past which a tree is refused. Each takes about 400 bytes of memory.
	MaxValues = 1_600_000
	// MaxSteps is the work past which a tree is refused: kustomizations take a step to include
	// or patch an object, and four to include a folder.
	MaxSteps = 1_000_000
)

// ErrTooLarge is wrapped by the error for a tree past a limit.
var ErrTooLarge = errors.New("the tree is too large")
