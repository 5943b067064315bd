# Where kustomize must carry a new name or namespace to.
nameReference:
  - kind: Issuer
    group: cert-manager.io
    fieldSpecs:
      - kind: Certificate
        group: cert-manager.io
        path: spec/issuerRef/name
varReference:
  - kind: Certificate
    group: cert-manager.io
    path: spec/dnsNames
