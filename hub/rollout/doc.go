// Package rollout runs AddOnRollouts. It reads a snapshot, asks internal/waves what to
// do, and writes that, at a pace that suits the size of the fleet.
//
// A restart costs it only time. It remembers three things between decisions:
//   - its own writes that the cache has yet to show, which a new cache starts with;
//   - the results of checks, which it works out again from the stored objects (checks.go);
//   - which rollouts are running, and how long to let reports gather.
package rollout
