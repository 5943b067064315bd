commonLabels:
  team: platform
  # The selectors need this one as it is.
  app.kubernetes.io/name: other
podLabels:
  cost-centre: "42"
serviceAccount:
  annotations:
    example.com/owner: platform
webhook:
  annotations:
    admissions.enforcer/disabled: "true"
podSecurityContext:
  runAsUser: 1234
securityContext:
  readOnlyRootFilesystem: false
podDisruptionBudget:
  minAvailable: 50%
