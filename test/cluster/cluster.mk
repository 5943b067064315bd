# The acceptance test, on a cluster of yours or on kind.

# The image of the steps, which needs sh, cat and sleep.
STEP_IMAGE ?= busybox:1.37
CLUSTER_TEST := bin/cluster.test

# It runs by itself, and not under "go test", so that it can clean up after Ctrl-C.
$(CLUSTER_TEST): build $(KUBE_BIN)/kubectl
	@go test -c -o $@ ./test/cluster

.PHONY: test-cluster test-kind
test-cluster: ## Run the acceptance test on the cluster of KUBECONFIG, with IMAGE; name both on the command line
	@test '$(origin KUBECONFIG), $(origin IMAGE)' = 'command line, command line' && test -n '$(IMAGE)' || \
		{ echo 'Name both outright: make test-cluster KUBECONFIG=FILE IMAGE=example.com/pvc-tether:v0.1.0' >&2; exit 1; }
	@test -f '$(KUBECONFIG)' || { echo 'KUBECONFIG is "$(KUBECONFIG)", which is not a file.' >&2; exit 1; }
	@$(MAKE) --no-print-directory $(CLUSTER_TEST)
	@SANDBOX_PATIENCE=10m exec $(CLUSTER_TEST) -test.v -cluster='$(KUBECONFIG)' -image='$(IMAGE)' -step-image='$(STEP_IMAGE)'

ARGO_MANIFESTS := https://github.com/argoproj/argo-workflows/releases/download/$(ARGO3_VERSION)/install.yaml

test-kind: $(KIND) $(KUBE_BIN)/kubectl bin/image-$(ARCH).tar ## Run the acceptance test on a throw-away kind cluster (needs Docker)
	@KIND='$(KIND)' ARGO_MANIFESTS='$(ARGO_MANIFESTS)' test/cluster/kind.sh '$(IMAGE)' bin/image-$(ARCH).tar
