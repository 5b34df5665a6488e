// Package compat holds Pinion to what it has released: the names that users
// depend on stay unless the changelog says otherwise, and what an earlier release
// stored still opens whole.
//
// # Names
//
// testdata/names lists every field of the CRDs, reason, check, condition type,
// label and annotation key, command, flag, chart value, role, dashboard route and
// JSON key, metric and alert. testdata/help has each program's help. After adding
// a name, loosening a limit or rewording help, run
//
//	go test ./test/compat -update
//
// # Breaks
//
// A break is a removal, a rename, another type or default, a newly required field,
// a narrower enum or limit, or a new rule. -update records one only if its name
// stands in backticks under the heading "Breaking changes" in the first "## "
// section of CHANGELOG.md, which is the coming release's. Spell the name as
// testdata/names does, and give the upgrade step beside it. Each name counts for
// itself alone, so an object that goes is listed with its fields.
//
// The changelog excuses no loss of stored state.
//
// # Stored state
//
// Each folder testdata/vMAJOR.MINOR holds what that release stored, and is never
// edited once it is out. A release that stores something new adds a folder, with
// examples of what is new: the tests fail until every field is in some example.
//
//	objects/*.yaml     Pinion's kinds, with the claims in the pins' annotations
//	records.yaml       the agent's records on a cluster
//	revisions.yaml     a profile's revision, and a cluster whose pins in objects it has made
//	configs.yaml       OCM's configs, which the releases in objects have a digest of
//	outbox.yaml        event sinks that still owe events
//	owed.json          the CloudEvents that those sinks must get
//	certificates.yaml  the hub's certificates, in the middle of a rotation
package compat
