# "make dist" fills in the capitals, and repeats the platform for each archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: tether
spec:
  version: VERSION
  shortDescription: See and set when pipeline volumes are deleted
  description: |
    Lists the PersistentVolumeClaims that Kubeflow Pipelines and Argo Workflows
    runs have left behind, and says when each will be deleted, and why. With
    pvc-tether's server, it keeps them, ties them to their runs or expires them.
  platforms:
    - selector:
        matchLabels:
          os: GOOS
          arch: GOARCH
      uri: URI
      sha256: "SHA256"
      bin: PLUGIN
      files:
        - {from: PLUGIN, to: .}
        - {from: LICENSE, to: .}
