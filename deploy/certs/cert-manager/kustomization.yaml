apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../server
  - ../../rbac
  - certificate.yaml
configurations:
  - names.yaml
# Unlike replacements, vars are filled in after an overlay has changed the namespace or the names.
vars:
  - name: PVC_TETHER_NAME
    objref: {apiVersion: v1, kind: Service, name: pvc-tether}
  - name: PVC_TETHER_NAMESPACE
    objref: {apiVersion: v1, kind: Service, name: pvc-tether}
    fieldref: {fieldPath: metadata.namespace}
patches:
  - target:
      kind: Certificate
      name: pvc-tether
    patch: |
      - op: replace
        path: /spec/dnsNames
        value: [$(PVC_TETHER_NAME).$(PVC_TETHER_NAMESPACE).svc]
  - target:
      kind: MutatingWebhookConfiguration
    patch: |
      - op: add
        path: /metadata/annotations
        value:
          cert-manager.io/inject-ca-from: $(PVC_TETHER_NAMESPACE)/$(PVC_TETHER_NAME)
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
