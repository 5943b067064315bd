apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../server
  - ../../rbac
  - certificate.yaml
patches:
  - target:
      kind: MutatingWebhookConfiguration
    patch: |
      - op: add
        path: /metadata/annotations
        value:
          cert-manager.io/inject-ca-from: pvc-tether-system/pvc-tether
  - target:
      kind: Deployment
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --cert-dir=/certs
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts
        value:
          - name: certs
            mountPath: /certs
            readOnly: true
      - op: add
        path: /spec/template/spec/volumes
        value:
          - name: certs
            secret:
              secretName: pvc-tether-tls
