.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git rev-parse --short HEAD 2>/dev/null || echo unknown))
IMAGE ?= pvc-tether:$(VERSION)
KUBECTL ?= kubectl
# deploy, deploy/certs/cert-manager, or an overlay of your own.
OVERLAY ?= deploy

# One set of flags for every build, so that they share Go's build cache. The race detector needs cgo.
export CGO_ENABLED := $(if $(RACE),1,0)
# No build keeps its debugging data, so none is made.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false)
RACE_FLAG := $(if $(RACE),-race)
# Left to itself, the compiler spends a fifth of its time collecting garbage.
GO_MEMORY := GOGC=off GOMEMLIMIT=1GiB
GO_BUILD := $(GO_MEMORY) go build
LDFLAGS := -s -w -X github.com/pvc-tether/pvc-tether/internal/version.stamped=$(VERSION)
BUILD := $(GO_BUILD) -ldflags '$(LDFLAGS)'
# Each package under test/ starts a control plane, so they run one at a time.
GO_TEST := go test $(RACE_FLAG) -count=1 -p=1 -parallel=6 -timeout=60m $(TESTFLAGS)
export TETHER_BIN ?= $(CURDIR)/bin$(if $(RACE),/race)

include test/tools/tools.mk release/release.mk test/cluster/cluster.mk test/node/node.mk

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build build-server
build: build-server ## Build pvc-tether and kubectl-tether into bin/
	@$(BUILD) $(RACE_FLAG) -o '$(TETHER_BIN)/kubectl-tether' ./cmd/kubectl-tether
	@ln -sf kubectl-tether '$(TETHER_BIN)/kubectl_complete-tether'

build-server:
	@echo '==> Building pvc-tether (the first build takes about 3 minutes on 2 cores)'
	@$(BUILD) $(RACE_FLAG) -o '$(TETHER_BIN)/pvc-tether' ./cmd/webhook

.PHONY: tools
tools: $(CONTROL_PLANE) $(ARGO_EXECUTOR)/resource-step ## Get the sandbox's programs

# The demo is a newcomer's first build, so it gets only what it runs.
.PHONY: demo sandbox
demo: $(CONTROL_PLANE) build-server ## Show a Workflow's TTL taking its claim, on a throw-away control plane
sandbox: tools build ## Leave a throw-away control plane up until Ctrl-C
demo sandbox:
	@$(BUILD) -o bin/$@ ./test/cmd/$@
	@exec bin/$@

# These make what "make test" needs, and what the other tests on the sandbox need. CI gets the latter while "make test" runs.
.PHONY: for-test for-later-checks
for-test: tools build $(ARGO_EXECUTOR)/retry
for-later-checks: build $(HELM) $(PROMTOOL) $(PROMETHEUS) $(ALERTMANAGER) $(KFP_PYTHON) \
	$(RELEASED)/bin/pvc-tether $(CERT_MANAGER)/cert-manager

.PHONY: test test-unit
test: test-unit for-test ## Run the unit, end-to-end and model tests; RACE=1 adds the race detector
	$(GO_TEST) ./test/e2e ./test/model

test-unit: ## Run the tests that need no control plane, fuzz seeds included
	go test $(RACE_FLAG) $(TESTFLAGS) ./cmd/... ./internal/... ./pkg/... ./test/sandbox/proc

SEED ?= 1
RUNS ?= 1000
HISTORIES ?= 100000
CLAIMS ?= 10000
BENCH ?= .
FUZZTIME ?= 30s

.PHONY: test-histories test-model test-mutants
test-histories: ## Try the lifetime's properties on HISTORIES seeded histories, with no cluster (about 3 minutes)
	go test -count=1 -v -timeout=60m -run=TestProperty ./internal/lifetime -histories=$(HISTORIES)

test-model: tools build ## Run the model test for RUNS seeds from SEED (about half an hour)
	$(GO_TEST) -v ./test/model -seed=$(SEED) -runs=$(RUNS) | awk '/^(=== |.*--- PASS: .*seed)/ { next } { print } /^ok/ { ok = 1 } END { exit !ok }'

test-mutants: tools build ## Break each rule in turn, and see the property tests or the model test fail (up to 3 minutes each)
	test/model/mutants.sh

.PHONY: soak soak-short
soak: tools build ## Make CLAIMS claims through every fault, then check each (about 25 minutes)
	$(GO_TEST) -v ./test/soak -claims=$(CLAIMS)

soak-short: ## The same faults, with only the traffic that they take
	$(MAKE) soak CLAIMS=0

.PHONY: bench
bench: tools build ## Measure latency, throughput and memory on Linux; BENCH picks some (about an hour)
	go build -o '$(TETHER_BIN)/benchhook' ./test/cmd/benchhook
	$(GO_TEST) -run='^$$' -bench='$(BENCH)' -benchtime=1x ./test/bench

.PHONY: fuzz
fuzz: ## Run each fuzz target for FUZZTIME
	@echo '==> The first instrumented build takes about 4 minutes on 2 cores'
	@for package in ./pkg/mutate ./internal/kube/facts; do for target in $$(go test -list='^Fuzz' $$package | grep '^Fuzz'); do \
		echo "==> $$target"; go test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=100x $$package || exit; done; done

# compat,KUBE_BIN,ARGO DIRECTORY,on|off
compat = SANDBOX_ENFORCEMENT=$(3) $(MAKE) test-e2e KUBE_BIN='$(1)' ARGO_BIN='$(2)' ARGO_CRDS='$(2)/crds'

.PHONY: test-e2e test-compat
test-e2e: for-test
	$(GO_TEST) ./test/e2e

test-compat: ## Run the end-to-end tests on the oldest and newest Kubernetes, and on Argo 4 (needs micromamba)
	$(call compat,$(KUBE_OLDEST),$(ARGO3),on)
	$(call compat,$(KUBE_OLDEST),$(ARGO3),off)
	$(call compat,$(KUBE_FROM_SOURCE),$(ARGO3),on)
	$(call compat,$(KUBE_FROM_SOURCE),$(ARGO3),off)
	$(call compat,$(KUBE_FROM_SOURCE),$(ARGO4),on)

.PHONY: test-upgrade
test-upgrade: tools build $(RELEASED)/bin/pvc-tether ## Roll from the last release to this checkout, over held and expiring claims (needs git history)
	RELEASED='$(RELEASED)' $(GO_TEST) ./test/upgrade

.PHONY: test-chart test-alerts test-dashboard test-cert-manager test-examples
test-chart: tools build $(HELM) ## Install, upgrade and uninstall the Helm chart on the sandbox
	HELM='$(HELM)' $(GO_TEST) ./test/chart

test-alerts: $(PROMTOOL) ## Check the alerts with promtool, from the PATH or from Debian
	'$(PROMTOOL)' check rules deploy/chart/alerts.yaml
	'$(PROMTOOL)' test rules test/alerts/alerts.test.yaml

test-dashboard: tools build $(PROMETHEUS) $(ALERTMANAGER) ## Run the dashboard's queries and a team's alert on Prometheus and Alertmanager
	PROMETHEUS='$(PROMETHEUS)' ALERTMANAGER='$(ALERTMANAGER)' $(GO_TEST) ./test/dashboard

test-cert-manager: tools build $(CERT_MANAGER)/cert-manager ## Run the cert-manager variant against cert-manager's own controllers
	CERT_MANAGER='$(CERT_MANAGER)' $(GO_TEST) ./test/certmanager

test-examples: tools build $(KFP_PYTHON) ## Compile examples/kfp-v1 and explain's lines for KFP v1 with kfp 1.8.22 (needs micromamba)
	'$(KFP_PYTHON)' examples/kfp-v1/pipeline.py bin/kfp-v1.yaml
	diff -u -I pipeline_compilation_time examples/kfp-v1/pipeline.yaml bin/kfp-v1.yaml
	KFP_PYTHON='$(KFP_PYTHON)' $(GO_TEST) ./test/examples

# Each template in a folder of the chart becomes the file of the same path under deploy.
TEMPLATES := $(patsubst deploy/chart/templates/%,%,$(wildcard $(addprefix deploy/chart/templates/,*/*.yaml */*/*.yaml)))

# generate,DIRECTORY
define generate
	@set -e; for file in $(TEMPLATES); do \
		case $$file in certs/cert-manager/*) mode=cert-manager ;; *) mode=self-managed ;; esac; \
		text=$$('$(HELM)' template pvc-tether deploy/chart --namespace pvc-tether-system --kube-version 1.30.0 --set certificates.mode=$$mode --show-only templates/$$file); \
		mkdir -p "$$(dirname $(1)/$$file)"; \
		printf '%s\n' "$$text" | sed -e "1s|.*|# Generated by \"make manifests\" from deploy/chart/templates/$$file. Edit that.|" \
			-e '/^# Source: /d' -e '/managed-by: Helm$$/d' -e 's/"\(pvc-tether[-:][a-z]*\)"/\1/' >$(1)/$$file; \
	done
endef

.PHONY: manifests test-manifests
manifests: $(HELM) ## Write kustomize's files in deploy from the chart
	$(call generate,deploy)

test-manifests: $(HELM) ## Fail if deploy differs from what the chart gives
	$(call generate,bin/manifests)
	@for file in $(TEMPLATES); do diff -u deploy/$$file bin/manifests/$$file || { echo 'Run "make manifests".' >&2; exit 1; }; done

.PHONY: lint
lint: $(LINT) $(ACTIONLINT) ## Type-check and lint all code, and GitHub's workflows
	go build ./...
	go vet ./...
	'$(LINT)' run
	cd release && go vet ./... && '$(LINT)' run
	'$(ACTIONLINT)' .github/workflows/*.yaml

# render,KUBECTL prints the manifests with IMAGE in them.
render = manifests=$$($(1) kustomize '$(OVERLAY)') && printf '%s\n' "$$manifests" | sed 's|image: pvc-tether:dev$$|image: $(IMAGE)|'

.PHONY: deploy undeploy
deploy: ## Install IMAGE into kubectl's current context
	@echo "==> Installing $(IMAGE) into context $$($(KUBECTL) config current-context)"
	@$(call render,$(KUBECTL)) | $(KUBECTL) apply -f -
	@namespace=$$($(KUBECTL) get deployments -A -l app.kubernetes.io/name=pvc-tether -o 'jsonpath={.items[0].metadata.namespace}') && \
		$(KUBECTL) --namespace "$$namespace" rollout status deployment -l app.kubernetes.io/name=pvc-tether --timeout=3m

undeploy: ## Uninstall from kubectl's current context; owner references stay
	$(KUBECTL) delete --ignore-not-found -k '$(OVERLAY)'
	@! $(KUBECTL) get mutatingwebhookconfigurations -l app.kubernetes.io/name=pvc-tether -o name | grep . || \
		{ echo 'That install is still there. Give the OVERLAY that it was installed from.' >&2; exit 1; }
	@echo 'Tethered claims keep their hold, so they now stay. To untether them all: kubectl tether keep --all -A'
