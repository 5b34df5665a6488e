// Package dist tests Pinion as it is shipped. `make test` checks that the programs
// agree on their version; `make test-dist` runs run.sh, which tries a whole package.
package dist
