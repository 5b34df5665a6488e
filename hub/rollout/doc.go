// Package rollout moves clusters in waves, by editing their pins.
//
// A rollout's state is its own status and the claims on the pins, so it goes on
// after a restart from exactly where it was. The decision is a pure function: it
// never starts more of a wave than its concurrency, nothing once the failure
// budget is spent, nothing outside a window, and no wave before the one ahead
// has passed. It never overwrites another writer's edit.
//
// controller.go runs a round: gather.go reads a snapshot, decide.go makes a decision,
// and write.go edits the pins. Within the decision, members.go finds where each
// cluster stands (undo.go does so for an undo), screen.go leaves out those that may
// not start, wave.go starts what may, and ending.go winds down.
package rollout
