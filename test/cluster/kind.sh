#!/bin/sh
# Makes a kind cluster with Argo, runs the acceptance test on it, and deletes it. "make test-kind" sets the variables.
set -eu

image=$1
archive=$2
name=pvc-tether-$$
export KUBECONFIG="$PWD/bin/$name.kubeconfig"

trap '"$KIND" delete cluster --name "$name"; rm -f "$KUBECONFIG"' EXIT
trap 'exit 1' INT TERM
"$KIND" create cluster --name "$name" --wait 5m
"$KIND" load image-archive --name "$name" "$archive"

"$KUBE_BIN/kubectl" create namespace argo
"$KUBE_BIN/kubectl" apply --server-side --namespace argo --filename "$ARGO_MANIFESTS"
"$KUBE_BIN/kubectl" rollout status --namespace argo deployment/workflow-controller --timeout 5m

make test-cluster KUBECONFIG="$KUBECONFIG" IMAGE="$image"
