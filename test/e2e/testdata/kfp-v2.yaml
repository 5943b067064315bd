# Shaped like what KFP 2's backend compiles from examples/kfp-v2: one driver
# template, given its task and container as parameters.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-
  labels:
    pipeline/runid: 0b7a3c52-6d1e-4f7b-9a55-3f0c1de2a901
spec:
  entrypoint: root
  serviceAccountName: pipeline-runner
  podMetadata:
    labels:
      pipelines.kubeflow.org/v2_component: "true"
  arguments:
    parameters:
      - name: implementations-createpvc
        value: '{"image":"argostub/createpvc"}'
  templates:
    - name: root
      dag:
        tasks:
          - name: createpvc
            template: system-container-driver
            arguments:
              parameters:
                - name: container
                  value: "{{workflow.parameters.implementations-createpvc}}"
                - name: task
                  value: >-
                    {"cachingOptions":{"enableCache":true},"inputs":{"parameters":{
                    "access_modes":{"runtimeValue":{"constant":["ReadWriteOnce"]}},
                    "pvc_name_suffix":{"runtimeValue":{"constant":"-scratch"}},
                    "size":{"runtimeValue":{"constant":"50Gi"}}}}}
          - name: createpvc-2
            template: system-container-driver
            arguments:
              parameters:
                - name: container
                  value: "{{workflow.parameters.implementations-createpvc}}"
                - name: task
                  value: >-
                    {"cachingOptions":{"enableCache":true},"inputs":{"parameters":{
                    "access_modes":{"runtimeValue":{"constant":["ReadWriteOnce"]}},
                    "annotations":{"runtimeValue":{"constant":{"pvc-tether/policy":"keep"}}},
                    "pvc_name_suffix":{"runtimeValue":{"constant":"-model"}},
                    "size":{"runtimeValue":{"constant":"2Gi"}}}}}
          - name: train
            template: system-container-impl
            depends: createpvc.Succeeded && createpvc-2.Succeeded
            arguments:
              parameters:
                - name: claim
                  value: "{{tasks.createpvc.outputs.parameters.name}}"
    - name: system-container-driver
      inputs:
        parameters:
          - name: task
          - name: container
      outputs:
        parameters:
          - name: name
            valueFrom:
              path: /tmp/outputs/name
      container:
        image: kfp-driver
        command: [driver]
        args: [--type, CONTAINER, --task, "{{inputs.parameters.task}}", --container, "{{inputs.parameters.container}}"]
    - name: system-container-impl
      inputs:
        parameters:
          - name: claim
      volumes:
        - name: scratch
          persistentVolumeClaim:
            claimName: "{{inputs.parameters.claim}}"
      container:
        image: busybox
        command: [launcher]
        volumeMounts:
          - name: scratch
            mountPath: /scratch
