// Package deploy embeds what a hub needs installed, so that the sandbox and
// the tests run with exactly the schemas, permissions and admission rules of
// production.
package deploy

import "embed"

// CRDs holds crds/*.yaml, the generated CustomResourceDefinitions.
//
//go:embed crds/*.yaml
var CRDs embed.FS

// Manifests holds chart/templates/*.yaml: the hub's account and roles, the roles for
// agents and people, and the webhook configurations.
//
//go:embed chart/templates/*.yaml
var Manifests embed.FS
