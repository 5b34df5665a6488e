// Package charts takes published charts through their whole life with Pinion, and
// compares the cluster after each stage with one where the helm command did the same.
//
// It needs helm on the PATH, and a folder in CHARTS whose subfolders each hold two
// versions of a chart, as NAME-VERSION.tgz, and perhaps a values.yaml. Without CHARTS
// only the comparison itself is tested.
package charts
