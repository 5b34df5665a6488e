// Package upgrade tests that a fleet which the latest release runs can be
// upgraded to this source, hub first, and that no add-on moves for it.
//
// Only `make test-upgrade` runs it, having built that release from Git. Anywhere
// else it is skipped.
package upgrade
