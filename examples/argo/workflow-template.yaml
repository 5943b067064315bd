# A reusable step that makes a scratch claim for whichever Workflow calls it.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: scratch-volume
spec:
  entrypoint: create
  serviceAccountName: pipeline-runner
  ttlStrategy:
    secondsAfterCompletion: 300
  templates:
    - name: create
      inputs:
        parameters:
          - name: size
            value: 10Gi
      outputs:
        parameters:
          - name: claim
            valueFrom:
              jsonPath: "{.metadata.name}"
      resource:
        action: create
        manifest: |
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata:
            name: {{workflow.name}}-scratch
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: {{inputs.parameters.size}}
