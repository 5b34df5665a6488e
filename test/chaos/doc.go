// Package chaos storms a sandbox with faults while a person changes pins, rollouts
// and freezes, and has package observer judge all that happens. docs/chaos.md
// gives the method.
//
// By default the tests run each kind of fault once. `make chaos` gives them
// -faults, -seed and -thorough.
package chaos
