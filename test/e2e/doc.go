// Package e2e tests Pinion from outside: the real programs, on one sandbox that
// all the tests share.
//
// Each test has an add-on of its own, and is of one of three kinds:
//
//   - Most call t.Parallel and use the spoke named steady, which nothing disturbs.
//   - A scenario that needs an agent killed or cut off joins the others that do,
//     in TestAgentCrash or TestSpokeCutOff. Each of those has a spoke to itself.
//   - A test that needs the whole fleet or the hub does not call t.Parallel, and
//     so runs alone. Every second of it is a second of the suite.
//
// The test of the klusterlet breaks OCM on its clusters, and so starts a small sandbox of its own.
//
// Tests wait for conditions. To show that something does not happen they let
// heartbeats pass, and to catch a step halfway they hold its pods at a gate.
//
// The latencies that users feel are measured by
//
//	go test ./test/e2e -run '^$' -bench . -benchtime 30x
package e2e
