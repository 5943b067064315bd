apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
runtimeRequestTimeout: 10m
# Emulation makes everything slow, and a processor limit would make it slower.
cpuCFSQuota: false
# Only the rig's network namespace can reach the guest.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
