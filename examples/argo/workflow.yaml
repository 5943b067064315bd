# Makes two claims. In a namespace labelled pvc-tether/mode=enforce, "scratch"
# is deleted with the Workflow, five minutes after it ends, and "model" stays.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-
spec:
  entrypoint: main
  serviceAccountName: pipeline-runner
  ttlStrategy:
    secondsAfterCompletion: 300
  templates:
    - name: main
      steps:
        - - name: scratch
            template: create-scratch
          - name: model
            template: create-model
        - - name: train
            template: train
    - name: create-scratch
      resource:
        action: create
        manifest: |
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata:
            name: "{{workflow.name}}-scratch"
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: 50Gi
    - name: create-model
      resource:
        action: create
        manifest: |
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata:
            name: "{{workflow.name}}-model"
            annotations:
              pvc-tether/policy: keep
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: 2Gi
    - name: train
      volumes:
        - name: scratch
          persistentVolumeClaim:
            claimName: "{{workflow.name}}-scratch"
        - name: model
          persistentVolumeClaim:
            claimName: "{{workflow.name}}-model"
      container:
        image: busybox
        command: [sh, -c, "date > /scratch/weights && cp /scratch/weights /model/"]
        volumeMounts:
          - name: scratch
            mountPath: /scratch
          - name: model
            mountPath: /model
