// Package export writes a hub's releases, pins, catalogs and schedules as files for Git. [Read] lists
// the objects, [Inventory.Prepare] chooses and renders them with no I/O, and [Export.Save] writes all
// the files or none. The same objects always give the same bytes, and no file is ever deleted.
package export

import (
	"context"
	"fmt"
)

// maxNamed bounds the objects or files that a message lists.
const maxNamed = 10

// Export is the files for Git, before they are saved.
type Export struct {
	// Releases, Pins, Catalogs and Schedules count the exported objects.
	Releases, Pins, Catalogs, Schedules int
	// LeftOut has a sentence on each group of objects that stay out of Git.
	LeftOut []string
	// Caveats say what could go wrong when the files are applied.
	Caveats []string

	files fileTree
	// partial is true for an export of only some add-ons.
	partial bool
}

// Prepare chooses the objects that belong in Git and renders them: those of some add-ons or, with none, of all.
// It fails if a value looks like a secret.
func (v Inventory) Prepare(addOns []string) (*Export, error) {
	chosen, leftOut := v.only(addOns).forGit()
	if err := chosen.checkNoSecrets(); err != nil {
		return nil, err
	}
	files, err := chosen.tree()
	if err != nil {
		return nil, err
	}
	return &Export{
		Releases: len(chosen.releases), Pins: len(chosen.pins), Catalogs: len(chosen.catalogs), Schedules: len(chosen.schedules),
		LeftOut: leftOut, Caveats: chosen.caveats(), files: files, partial: len(addOns) > 0,
	}, nil
}

// Save puts all the files in dir, or leaves it as it was. It replaces a file with other content only
// if overwrite is set. It returns the other YAML files that lie among the exported ones.
func (e *Export) Save(ctx context.Context, dir string, overwrite bool) (unlisted []string, err error) {
	if e.partial {
		if err := e.files.checkDropsNothing(dir); err != nil {
			return nil, fmt.Errorf("exporting to %s: %w", dir, err)
		}
	}
	return e.files.save(ctx, dir, overwrite)
}
