// Package flux runs Pinion beside Flux's real controllers: with Git as the owner of
// the hub, and adopting what Flux installed on a cluster.
//
// It needs Linux, and in FLUX_BIN a folder with source-controller, kustomize-controller,
// helm-controller and, in crds, their CRDs; without it every test is skipped. Each
// controller is told to listen on loopback alone.
package flux
