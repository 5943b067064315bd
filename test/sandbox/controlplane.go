package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

const serviceProxySocket = "services.sock"

// RealServiceRange holds the addresses of Services when the node is real. Pods reach the API server at its first.
const RealServiceRange = "10.96.0.0/24"

var apiServiceAddress = net.IPv4(10, 96, 0, 1)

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
	if c.RealNodeAddress != "" {
		address = net.JoinHostPort(c.RealNodeAddress, "6443")
	}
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
		"--tls-cert-file=" + c.path("api.crt"), "--tls-private-key-file=" + c.path("api.key"),
		"--token-auth-file=" + c.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("accounts.key"), "--service-account-signing-key-file=" + c.path("accounts.key"),
	}
	if Enforcing() {
		c.apiServerArgs = append(c.apiServerArgs, "--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	}
	c.apiServerArgs = append(c.apiServerArgs, c.networkFlags()...)
	return c.RestartAPIServer(ctx)
}

// networkFlags say how the API server reaches Services and nodes.
func (c *Cluster) networkFlags() []string {
	if c.RealNodeAddress != "" {
		return []string{"--service-cluster-ip-range=" + RealServiceRange, "--kubelet-preferred-address-types=InternalIP"}
	}
	flags := []string{"--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/24"}
	if !c.NoServiceProxy {
		flags = append(flags, "--egress-selector-config-file="+c.path("egress.yaml"))
	}
	return flags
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
	host, _, _ := net.SplitHostPort(address)
	cert, key, certErr := certutil.GenerateSelfSignedCertKey(host, []net.IP{apiServiceAddress}, nil)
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
	if err := node.WriteKubeconfig(c.Kubeconfig, c.Config, c.Config.BearerToken, metav1.NamespaceDefault); err != nil {
		return err
	}
	return c.makeClients()
}

// startControllerManager comes after the CRDs, or the garbage collector takes 30 s to notice them.
func (c *Cluster) startControllerManager(ctx context.Context) error {
	c.say("Starting kube-controller-manager")
	enabled := strings.Join(controllers, ",")
	if c.RealNodeAddress != "" {
		enabled = "*"
	}
	args := []string{
		"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--controllers=" + enabled,
		"--service-account-private-key-file=" + c.path("accounts.key"), "--root-ca-file=" + c.path("api.crt"),
	}
	if !c.DefaultControllerRate {
		args = append(args, "--kube-api-qps=1000", "--kube-api-burst=2000")
	}
	manager, err := c.Spawn(nil, c.Tools.ControllerManager, args...)
	if err != nil {
		return err
	}
	c.ControllerManager = manager
	return UntilUp(ctx, manager, func() error {
		_, err := c.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startScheduler(context.Context) error {
	c.say("Starting kube-scheduler")
	scheduler := filepath.Join(filepath.Dir(c.Tools.APIServer), "kube-scheduler")
	_, err := c.Spawn(nil, scheduler, "--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0")
	return err
}
