package node

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

// launch starts the real binary with the pod's args, environment and service
// account. Only ports and mount paths are moved, to loopback and the sandbox's directory.
func (n *Node) launch(ctx context.Context, r *Replica) error {
	pod, container := r.Pod, r.Pod.Spec.Containers[0]
	token, err := n.Token(ctx, pod)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(n.Dir, pod.Name+".kubeconfig")
	if err := WriteKubeconfig(kubeconfig, n.ServerAPI, token, pod.Namespace); err != nil {
		return err
	}
	if err := n.projectSecrets(ctx, pod); err != nil {
		return err
	}
	env, err := environment(pod, container)
	if err != nil {
		return err
	}

	moved := map[string]string{}
	r.addresses = map[int32]string{}
	for _, port := range container.Ports {
		if r.addresses[port.ContainerPort], err = proc.FreeAddress(); err != nil {
			return err
		}
		moved[fmt.Sprintf(":%d", port.ContainerPort)] = r.addresses[port.ContainerPort]
	}
	for _, mount := range container.VolumeMounts {
		moved[mount.MountPath] = n.volumeDir(pod, mount.Name)
	}
	var args []string
	for _, arg := range container.Args {
		if flag, value, _ := strings.Cut(arg, "="); moved[value] != "" {
			arg = flag + "=" + moved[value]
		}
		args = append(args, arg)
	}
	r.Process, err = proc.Start(r.LogFile, append(env, "KUBECONFIG="+kubeconfig), cmp.Or(n.Images[container.Image], n.Server), args...)
	return err
}

func environment(pod *corev1.Pod, container corev1.Container) ([]string, error) {
	fields := map[string]string{"metadata.namespace": pod.Namespace, "metadata.name": pod.Name, "metadata.uid": string(pod.UID)}
	var env []string
	for _, e := range container.Env {
		switch from := e.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil && fields[from.FieldRef.FieldPath] != "":
			e.Value = fields[from.FieldRef.FieldPath]
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory":
			e.Value = strconv.FormatInt(container.Resources.Limits.Memory().Value(), 10)
		default:
			return nil, fmt.Errorf("the sandbox cannot resolve the variable %s", e.Name)
		}
		env = append(env, e.Name+"="+e.Value)
	}
	return env, nil
}

func (n *Node) volumeDir(pod *corev1.Pod, volume string) string {
	return filepath.Join(n.Dir, pod.Name+"-"+volume)
}

func (n *Node) projectSecrets(ctx context.Context, pod *corev1.Pod) error {
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret == nil {
			continue
		}
		secret, err := n.Kube.CoreV1().Secrets(pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for key, value := range secret.Data {
			if err := replaceFile(filepath.Join(n.volumeDir(pod, volume.Name), key), value); err != nil {
				return err
			}
		}
	}
	return nil
}

func replaceFile(path string, content []byte) error {
	if current, err := os.ReadFile(path); err == nil && bytes.Equal(current, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
