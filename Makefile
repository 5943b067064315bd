.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git rev-parse --short HEAD 2>/dev/null || echo unknown))
IMAGE ?= pvc-tether:$(VERSION)
ARCH ?= $(shell go env GOARCH)
KUBECTL ?= kubectl
# deploy, deploy/certs/cert-manager, or an overlay of your own.
OVERLAY ?= deploy

# One set of flags for every build, so that they share Go's build cache. The race detector needs cgo.
export CGO_ENABLED := $(if $(RACE),1,0)
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)
RACE_FLAG := $(if $(RACE),-race)
BUILD := go build -ldflags '-s -w -X github.com/pvc-tether/pvc-tether/internal/version.stamped=$(VERSION)'
# Each package under test/ starts a control plane, so they run one at a time.
GO_TEST := go test $(RACE_FLAG) -count=1 -p=1 -parallel=6 -timeout=60m $(TESTFLAGS)
export TETHER_BIN ?= $(CURDIR)/bin$(if $(RACE),/race)

include test/tools/tools.mk

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' Makefile

.PHONY: build
build: ## Build pvc-tether and kubectl-tether into bin/
	@echo '==> Building pvc-tether (the first build takes about 3 minutes on 2 cores)'
	@$(BUILD) $(RACE_FLAG) -o '$(TETHER_BIN)/pvc-tether' ./cmd/webhook
	@$(BUILD) $(RACE_FLAG) -o '$(TETHER_BIN)/kubectl-tether' ./cmd/kubectl-tether
	@ln -sf kubectl-tether '$(TETHER_BIN)/kubectl_complete-tether'

.PHONY: tools
tools: $(SANDBOX_TOOLS) ## Get the sandbox's programs

.PHONY: demo sandbox
demo: ## Show a Workflow's TTL taking its claim, on a throw-away control plane
sandbox: ## Leave a throw-away control plane up until Ctrl-C
demo sandbox: tools build
	@go build -o bin/$@ ./test/cmd/$@
	@exec bin/$@

.PHONY: test test-unit
test: test-unit tools build $(ARGO_EXECUTOR)/retry ## Run the unit, end-to-end and model tests; RACE=1 adds the race detector
	$(GO_TEST) ./test/e2e ./test/model

test-unit: ## Run the tests that need no control plane, fuzz seeds included
	go test $(RACE_FLAG) $(TESTFLAGS) ./cmd/... ./internal/... ./pkg/...

SEED ?= 1
RUNS ?= 1000
CLAIMS ?= 10000
BENCH ?= .
FUZZTIME ?= 30s

.PHONY: test-model test-mutants
test-model: tools build ## Run the model test for RUNS seeds from SEED (about half an hour)
	$(GO_TEST) -v ./test/model -seed=$(SEED) -runs=$(RUNS) | awk '/^(=== |.*--- PASS: .*seed)/ { next } { print } /^ok/ { ok = 1 } END { exit !ok }'

test-mutants: tools build ## Break each lifetime rule in turn, and see the model test fail (up to 3 minutes each)
	test/model/mutants.sh

.PHONY: soak soak-short
soak: tools build ## Make CLAIMS claims through every fault, then check each (about 15 minutes)
	$(GO_TEST) -v ./test/soak -claims=$(CLAIMS)

soak-short: ## The same faults, with only the traffic that they take
	$(MAKE) soak CLAIMS=0

.PHONY: bench
bench: tools build ## Measure latency, throughput and memory on Linux; BENCH picks some (about 25 minutes)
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
test-e2e: tools build $(ARGO_EXECUTOR)/retry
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
lint: $(LINT) ## Type-check and lint all code
	go build ./...
	go vet ./...
	'$(LINT)' run

ENGINE ?= $(shell if docker info >/dev/null 2>&1; then echo docker; elif command -v podman >/dev/null; then echo podman; fi)

.PHONY: image
image: ## Build IMAGE for ARCH (amd64 or arm64) with docker or podman
	@test -n '$(ENGINE)' || { echo 'Found neither a running docker nor podman.' >&2; exit 1; }
	GOOS=linux GOARCH=$(ARCH) $(BUILD) -o bin/image-$(ARCH)/pvc-tether ./cmd/webhook
	chmod 755 bin/image-$(ARCH)/pvc-tether
	$(ENGINE) build --platform linux/$(ARCH) --file Containerfile --tag '$(IMAGE)' bin/image-$(ARCH)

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
	@echo 'Tethered claims still go with their Workflows. To keep them all: kubectl tether keep --all -A'

PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64
# Where you will serve dist/, for the krew manifest.
DOWNLOAD_URL ?= https://example.com/pvc-tether/$(VERSION)
SHA256 := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: dist
dist: $(HELM) $(KUBE_BIN)/kubectl ## Build both programs for PLATFORMS, the chart, install.yaml, a krew manifest and checksums into dist/
	@echo '$(VERSION)' | grep -Eq '^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$$' || { echo 'VERSION must look like v1.2.3, not $(VERSION).' >&2; exit 1; }
	rm -rf dist && mkdir dist
	@sed -e '/^#/d' -e 's/VERSION/$(VERSION)/' -e '/^  platforms:/q' deploy/krew.yaml >dist/tether.yaml
	@set -e; for platform in $(PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/}; stage=bin/dist-$$GOOS-$$GOARCH; \
		echo "==> Building for $$platform (about 3 minutes the first time)"; \
		rm -rf $$stage; $(BUILD) -o $$stage/ ./cmd/kubectl-tether; \
		cp deploy/kubectl_complete-tether LICENSE $$stage; \
		if [ $$GOOS = linux ]; then $(BUILD) -o $$stage/pvc-tether ./cmd/webhook; fi; \
		archive=pvc-tether_$(VERSION)_$${GOOS}_$$GOARCH.tar.gz; \
		(cd $$stage && tar -czf - *) >dist/$$archive; \
		sed -e '1,/^  platforms:/d' -e "s/GOOS/$$GOOS/; s/GOARCH/$$GOARCH/; s/SHA256/$$($(SHA256) dist/$$archive | cut -c1-64)/" \
			-e 's|URI|$(DOWNLOAD_URL:/=)/'"$$archive|" deploy/krew.yaml >>dist/tether.yaml; \
	done
	'$(HELM)' package deploy/chart --version '$(VERSION:v%=%)' --app-version '$(VERSION)' --destination dist
	@$(call render,'$(KUBE_BIN)/kubectl') >dist/install.yaml
	cd dist && $(SHA256) * >../bin/SHA256SUMS && mv ../bin/SHA256SUMS .

.PHONY: test-krew
test-krew: export KREW_ROOT := $(CURDIR)/bin/krew
test-krew: $(KREW) ## Build a release for this machine, and install its plugin with krew into bin/
	$(MAKE) dist PLATFORMS="$$(go env GOOS)/$$(go env GOARCH)"
	rm -rf '$(KREW_ROOT)'
	KREW_NO_UPGRADE_CHECK=1 '$(KREW)' install --manifest dist/tether.yaml --archive dist/pvc-tether_*.tar.gz </dev/null
	export PATH='$(KREW_ROOT)/bin:$(KUBE_BIN)':"$$PATH"; kubectl tether version | grep -F '$(VERSION)' && deploy/kubectl_complete-tether exp | grep ^expire
