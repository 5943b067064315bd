apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: training-
  annotations: {pipelines.kubeflow.org/kfp_sdk_version: 1.8.22, pipelines.kubeflow.org/pipeline_compilation_time: '2026-12-25T03:25:30.853714',
    pipelines.kubeflow.org/pipeline_spec: '{"inputs": [{"default": "50Gi", "name":
      "scratch_size", "optional": true, "type": "String"}], "name": "training"}'}
  labels: {pipelines.kubeflow.org/kfp_sdk_version: 1.8.22}
spec:
  entrypoint: training
  templates:
  - name: create-model
    resource:
      action: create
      manifest: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          annotations:
            pvc-tether/policy: keep
          name: '{{workflow.name}}-model'
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 2Gi
    outputs:
      parameters:
      - name: create-model-manifest
        valueFrom: {jsonPath: '{}'}
      - name: create-model-name
        valueFrom: {jsonPath: '{.metadata.name}'}
      - name: create-model-size
        valueFrom: {jsonPath: '{.status.capacity.storage}'}
    metadata:
      labels:
        pipelines.kubeflow.org/kfp_sdk_version: 1.8.22
        pipelines.kubeflow.org/pipeline-sdk-type: kfp
        pipelines.kubeflow.org/enable_caching: "true"
  - name: create-scratch
    resource:
      action: create
      manifest: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: '{{workflow.name}}-scratch'
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: '{{inputs.parameters.scratch_size}}'
    inputs:
      parameters:
      - {name: scratch_size}
    outputs:
      parameters:
      - name: create-scratch-manifest
        valueFrom: {jsonPath: '{}'}
      - name: create-scratch-name
        valueFrom: {jsonPath: '{.metadata.name}'}
      - name: create-scratch-size
        valueFrom: {jsonPath: '{.status.capacity.storage}'}
    metadata:
      labels:
        pipelines.kubeflow.org/kfp_sdk_version: 1.8.22
        pipelines.kubeflow.org/pipeline-sdk-type: kfp
        pipelines.kubeflow.org/enable_caching: "true"
  - name: train
    container:
      args: []
      command: [sh, -c, date > /scratch/weights && cp /scratch/weights /model/]
      image: busybox
      volumeMounts:
      - {mountPath: /scratch, name: create-scratch}
      - {mountPath: /model, name: create-model}
    inputs:
      parameters:
      - {name: create-model-name}
      - {name: create-scratch-name}
    metadata:
      labels:
        pipelines.kubeflow.org/kfp_sdk_version: 1.8.22
        pipelines.kubeflow.org/pipeline-sdk-type: kfp
        pipelines.kubeflow.org/enable_caching: "true"
      annotations: {pipelines.kubeflow.org/component_spec: '{"implementation": {"container":
          {"command": ["sh", "-c", "date > /scratch/weights && cp /scratch/weights
          /model/"], "image": "busybox"}}, "name": "train"}', pipelines.kubeflow.org/component_ref: '{"digest":
          "f565fe0fae7189d39c076da17df5ce07bccdec6b0b1c3a4b17c697b66f00361b"}'}
    volumes:
    - name: create-model
      persistentVolumeClaim: {claimName: '{{inputs.parameters.create-model-name}}'}
    - name: create-scratch
      persistentVolumeClaim: {claimName: '{{inputs.parameters.create-scratch-name}}'}
  - name: training
    inputs:
      parameters:
      - {name: scratch_size}
    dag:
      tasks:
      - {name: create-model, template: create-model}
      - name: create-scratch
        template: create-scratch
        arguments:
          parameters:
          - {name: scratch_size, value: '{{inputs.parameters.scratch_size}}'}
      - name: train
        template: train
        dependencies: [create-model, create-scratch]
        arguments:
          parameters:
          - {name: create-model-name, value: '{{tasks.create-model.outputs.parameters.create-model-name}}'}
          - {name: create-scratch-name, value: '{{tasks.create-scratch.outputs.parameters.create-scratch-name}}'}
  arguments:
    parameters:
    - {name: scratch_size, value: 50Gi}
  serviceAccountName: pipeline-runner
