apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - server.yaml
  - confinement.yaml
  - restored-claims.yaml
  - finalizers.yaml
# pipeline-runner.yaml is applied by itself, since its namespace differs from cluster to cluster.
