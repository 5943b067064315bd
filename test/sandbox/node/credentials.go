package node

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Token is what the pod would find mounted: a token bound to it, or the Secret that Argo's executor.serviceAccountName asks for.
func (n *Node) Token(ctx context.Context, pod *corev1.Pod) (string, error) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Name == "exec-sa-token" && volume.Secret != nil {
			secret, err := n.Kube.CoreV1().Secrets(pod.Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
			if err != nil {
				return "", err
			}
			return string(secret.Data[corev1.ServiceAccountTokenKey]), nil
		}
	}
	const week = 7 * 24 * 3600
	request, err := n.Kube.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(week)),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for pod %s: %w", pod.Name, err)
	}
	return request.Status.Token, nil
}

// WriteKubeconfig writes a kubeconfig with one context.
func WriteKubeconfig(path string, api *rest.Config, token, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{Name: {Server: api.Host, CertificateAuthorityData: api.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{Name: {Cluster: Name, AuthInfo: Name, Namespace: namespace}},
		CurrentContext: Name,
	}, path)
}
