# Where kustomize must carry a new name to, after a namePrefix or nameSuffix.
nameReference:
  - kind: MutatingWebhookConfiguration
    fieldSpecs:
      - kind: Deployment
        path: spec/template/spec/containers/env/value
      - kind: ClusterRole
        path: rules/resourceNames
  - kind: ValidatingAdmissionPolicy
    fieldSpecs:
      - kind: ValidatingAdmissionPolicyBinding
        path: spec/policyName
