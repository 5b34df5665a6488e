// Package drain tests node-by-node upgrades from outside. They cordon nodes and
// evict every pod, so they have a sandbox of their own, with one spoke of five
// nodes, and run one after another.
//
// The time that the safety checks take on 5,000 pods is measured by
//
//	go test ./test/drain -run '^$' -bench . -benchtime 3x
package drain
