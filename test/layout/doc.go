// Package layout tests the shape of the source tree: no folder imports a higher
// one, the hub and the agent stay apart, the API stays light to import, no client or clock reaches a pure rule,
// and every package has a comment. It compiles nothing, and starts no server.
package layout
