// Package manual holds the README, docs/ and examples/ to the product. It takes
// each command and example from the Markdown itself, and runs or applies it in a
// sandbox. A fenced block that is not tried must say why, or the tests fail.
//
// docs/testing.md gives the rules for writing a page.
package manual
