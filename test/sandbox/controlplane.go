package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

const serviceProxySocket = "services.sock"

// egressConfig sends the API server's calls to Services through the node, so the shipped manifests work unchanged.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: HTTPConnect
      transport:
        uds:
          udsName: %q
`

var controllers = []string{
	"garbage-collector-controller", "persistentvolumeclaim-protection-controller", "persistentvolume-binder-controller", "persistentvolume-protection-controller",
	"clusterrole-aggregation-controller", "namespace-controller", "serviceaccount-controller", "serviceaccount-token-controller",
	"deployment-controller", "replicaset-controller", "statefulset-controller",
}

// Enforcing reports whether OwnerReferencesPermissionEnforcement is on, as it is unless $SANDBOX_ENFORCEMENT is "off".
func Enforcing() bool { return os.Getenv("SANDBOX_ENFORCEMENT") != "off" }

func (c *Cluster) startAPIServer(ctx context.Context) error {
	c.say("Starting etcd and kube-apiserver")
	etcd, etcdErr := proc.FreeAddress()
	peer, peerErr := proc.FreeAddress()
	address, addressErr := proc.FreeAddress()
	if err := errors.Join(etcdErr, peerErr, addressErr, c.writeCredentials(address)); err != nil {
		return err
	}
	var err error
	if c.Etcd, err = c.Spawn(nil, c.Tools.Etcd, "--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8589934592", "--log-level=warn",
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd, "--listen-peer-urls=http://"+peer); err != nil {
		return err
	}

	host, port, _ := net.SplitHostPort(address)
	c.apiServerArgs = []string{
		"--etcd-servers=http://" + etcd, "--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/24",
		"--tls-cert-file=" + c.path("api.crt"), "--tls-private-key-file=" + c.path("api.key"),
		"--token-auth-file=" + c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("accounts.key"), "--service-account-signing-key-file=" + c.path("accounts.key"),
	}
	if Enforcing() {
		c.apiServerArgs = append(c.apiServerArgs, "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	}
	if !c.NoServiceProxy {
		c.apiServerArgs = append(c.apiServerArgs, "--egress-selector-config-file="+c.path("egress.yaml"))
	}
	return c.RestartAPIServer(ctx)
}

// RestartAPIServer kills the API server, if it runs, and waits for a new one.
func (c *Cluster) RestartAPIServer(ctx context.Context) (err error) {
	if c.apiServer != nil {
		c.apiServer.Kill()
	}
	if c.apiServer, err = c.Spawn(nil, c.Tools.APIServer, c.apiServerArgs...); err != nil {
		return err
	}
	return UntilUp(ctx, c.apiServer, func() error {
		return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (c *Cluster) writeCredentials(address string) error {
	cert, key, certErr := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	accountsKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(certErr, keyErr); err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host: "https://" + address, BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: cert},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	for name, content := range map[string][]byte{
		"api.crt": cert, "api.key": key, "accounts.key": accountsKey,
		"tokens.csv":  []byte(c.Config.BearerToken + ",admin,admin,system:masters\n"),
		"egress.yaml": fmt.Appendf(nil, egressConfig, c.path(serviceProxySocket)),
	} {
		if err := os.WriteFile(c.path(name), content, 0o600); err != nil {
			return err
		}
	}
	scheme := runtime.NewScheme()
	err := errors.Join(clientscheme.AddToScheme(scheme), wfv1.AddToScheme(scheme), node.WriteKubeconfig(c.Kubeconfig, c.Config, c.Config.BearerToken, metav1.NamespaceDefault))
	if err != nil {
		return err
	}
	if c.Kube, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.New(c.Config, client.Options{Scheme: scheme})
	return err
}

// startControllerManager comes after the CRDs, or the garbage collector takes 30 s to notice them.
func (c *Cluster) startControllerManager(ctx context.Context) error {
	c.say("Starting kube-controller-manager")
	manager, err := c.Spawn(nil, c.Tools.ControllerManager, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--controllers="+strings.Join(controllers, ","), "--kube-api-qps=1000", "--kube-api-burst=2000",
		"--service-account-private-key-file="+c.path("accounts.key"), "--root-ca-file="+c.path("api.crt"))
	if err != nil {
		return err
	}
	c.ControllerManager = manager
	return UntilUp(ctx, manager, func() error {
		_, err := c.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}
