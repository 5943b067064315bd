apiVersion: v2
name: pvc-tether
description: Deletes the PersistentVolumeClaims of Kubeflow Pipelines and Argo Workflows runs with their Workflow.
type: application
# "make dist" stamps both.
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
annotations:
  licenses: Apache-2.0
