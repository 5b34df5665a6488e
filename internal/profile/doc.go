// Package profile decides what an AddOnProfile asks of each pin. Admission, rollouts, the
// profile controller, validate, the command line and the dashboard all ask it. It is pure.
//
//   - [Compile] checks a revision and prepares it, and [Revision.Render] works out what it gives one cluster.
//   - [Revision.Change] says how a pin follows: only in what the profile has changed since it last asked.
//   - [Fleet] says which profile has a pin, and how each cluster stands.
//   - [Passed] keeps the record of the waves that revisions have passed, and [Joins] creates the pins of new clusters from it.
package profile
