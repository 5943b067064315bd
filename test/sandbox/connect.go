package sandbox

import (
	"errors"
	"os"
	"path/filepath"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Connect gives the clients and commands of a Cluster for one that runs already. It has no Node, and needs no Stop.
func Connect(kubeconfig string) (*Cluster, error) {
	silenceLibraries()
	root, err := findRoot()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Kubeconfig: kubeconfig, Tools: Tools{
		Root:    root,
		Kubectl: filepath.Join(os.Getenv("KUBE_BIN"), "kubectl"),
		Plugin:  filepath.Join(os.Getenv("TETHER_BIN"), "kubectl-tether"),
	}}
	// The kubeconfig may call a program of the user's for its credentials.
	c.environment = append(os.Environ(), "PATH="+c.Path()+string(filepath.ListSeparator)+os.Getenv("PATH"))

	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	c.Config, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	c.Config.QPS, c.Config.Burst = 10, 10
	c.Config.WarningHandler = rest.NoWarnings{}
	return c, c.makeClients()
}

func (c *Cluster) makeClients() error {
	scheme := runtime.NewScheme()
	err := errors.Join(clientscheme.AddToScheme(scheme), wfv1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	if c.Kube, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	c.Client, err = client.New(c.Config, client.Options{Scheme: scheme})
	return err
}
