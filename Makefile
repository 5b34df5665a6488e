SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.DEFAULT_GOAL := help

CONTROLLER_GEN_VERSION ?= v0.23.0
GOLANGCI_LINT_VERSION ?= v2.15.0

export CGO_ENABLED ?= 0
# Property tests are repeatable; set another seed to explore.
export RAPID_SEED ?= 1

TOOLS := bin/tools
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
GOLANGCI_LINT := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GENERATED := apis deploy/chart/definitions

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the programs into bin/
	@echo "Building into bin/ (the first build takes several minutes)"
	go build -o bin/ ./cmd/...
	@ln -sf pinion bin/kubectl-pinion

.PHONY: images
images: ## Build the images into dist/, for ARCH; push them if REGISTRY is set
	go run ./hack/images $(if $(ARCH),--arch '$(ARCH)') $(if $(REGISTRY),--push '$(REGISTRY)')

.PHONY: manifests
manifests: ## Render the chart into dist/manifests/, with the file VALUES, for NAMESPACE
	go run ./hack/manifests $(if $(VALUES),--values '$(VALUES)') $(if $(NAMESPACE),--namespace '$(NAMESPACE)')

.PHONY: demo
demo: build ## Start a sandbox fleet and walk through upgrades and rollbacks
	@examples/demo.sh

.PHONY: test
test: build ## Run the tests that need no root, end-to-end ones included
	bin/pinion-sandbox fetch
	go test -timeout 30m ./...

.PHONY: test-race
test-race: ## Run the tests outside test/ under the race detector (needs a C compiler)
	CGO_ENABLED=1 go test -race -timeout 30m $$(go list ./... | grep -v "^$$(go list -m)/test/")

FUZZTIME ?= 20s

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZTIME (20s); commit what lands in testdata/fuzz with its fix
	@grep -rEo --include '*_test.go' '^func Fuzz\w+' internal | while IFS=': ' read -r file _ name; do \
		echo "$$name in $$(dirname "$$file")"; \
		go test "./$$(dirname "$$file")" -run '^$$' -fuzz "^$$name\$$" -fuzztime '$(FUZZTIME)' -fuzzminimizetime 20x; \
	done

.PHONY: test-node
test-node: ## Run the chart and the images on a real kubelet and containerd (needs root)
	@test/node/run.sh

.PHONY: test-ocm
test-ocm: ## Run beside real OCM: its programs in OCM_BIN, its manifests in OCM_MANIFESTS
	@test -d '$(OCM_BIN)' -a -d '$(OCM_MANIFESTS)' || \
		{ echo "Set OCM_BIN to a folder of built OCM programs, and OCM_MANIFESTS to the manifests folder of their source."; exit 1; }
	OCM_BIN='$(abspath $(OCM_BIN))' OCM_MANIFESTS='$(abspath $(OCM_MANIFESTS))' go test -count=1 -timeout 20m ./test/ocm/...

.PHONY: bench
bench: build ## Time a rollout across CLUSTERS (1000) with ADDONS (1) each; with OCM_BIN and OCM_MANIFESTS, against stock OCM
	go run ./test/scale/bench $(if $(CLUSTERS),-clusters '$(CLUSTERS)') $(if $(ADDONS),-addons '$(ADDONS)') $(if $(PROFILES),-profiles '$(PROFILES)') \
		$(if $(OCM_BIN),-ocm-bin '$(abspath $(OCM_BIN))' -ocm-manifests '$(abspath $(OCM_MANIFESTS))') $(if $(CONFIGS),-configs)

.PHONY: lint
lint: $(GOLANGCI_LINT) ## Type-check and lint all code
	go vet ./...
	$(GOLANGCI_LINT) run

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Regenerate the CRDs and deep-copy functions
	$(CONTROLLER_GEN) object crd paths=./apis/... output:crd:dir=deploy/chart/definitions

.PHONY: verify
verify: ## Fail if a generated file or go.mod is stale
	@before=$$(mktemp -d); trap 'rm -rf "$$before"' EXIT; \
	tar -c $(GENERATED) | tar -x -C "$$before"; \
	$(MAKE) --no-print-directory generate; \
	for path in $(GENERATED); do \
		diff -ru "$$before/$$path" "$$path" || { echo "Generated files were stale: commit the result of 'make generate'."; exit 1; }; \
	done
	go mod tidy -diff

$(CONTROLLER_GEN):
	GOBIN=$(CURDIR)/$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	mv $(TOOLS)/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv $(TOOLS)/golangci-lint $@

.PHONY: chaos
chaos: ## Storm a sandbox with FAULTS (550) faults from SEED (1), and check every promise
	go test -count=1 -v -timeout 2h ./test/chaos -run TestChaos -clusters 3 -thorough -seed '$(or $(SEED),1)' -faults '$(or $(FAULTS),550)'
