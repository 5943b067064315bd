# kubectl apply -k deploy
# To use cert-manager's certificates, apply deploy/certs/cert-manager instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - server
  - rbac
  - certs/self-managed
