package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Tools are the paths of the sandbox's programs, which the Makefile gets and names in the environment.
type Tools struct {
	Etcd, APIServer, ControllerManager, Kubectl string
	Argo, ArgoCRDs, Server                      string
	// Only some targets build these, so FindTools does not check them.
	ResourceStep, Retry, Plugin string
	// Root is the top of the checkout, or of the release that stands in for it.
	Root string
}

// FindTools fails if a program that every sandbox needs is missing.
// $SANDBOX_RELEASE names the built source tree of another release, whose programs and manifests then replace this checkout's.
func FindTools() (Tools, error) {
	var missing []error
	find := func(variable, name string) string {
		dir := os.Getenv(variable)
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); dir == "" || err != nil {
			missing = append(missing, fmt.Errorf("%s is not in $%s (%q)", name, variable, dir))
		}
		return path
	}
	tools := Tools{
		Etcd:              find("ETCD_BIN", "etcd"),
		APIServer:         find("KUBE_BIN", "kube-apiserver"),
		ControllerManager: find("KUBE_BIN", "kube-controller-manager"),
		Kubectl:           find("KUBE_BIN", "kubectl"),
		Argo:              find("ARGO_BIN", "workflow-controller"),
		ArgoCRDs:          filepath.Dir(find("ARGO_CRDS", "argoproj.io_workflows.yaml")),
		Server:            find("TETHER_BIN", "pvc-tether"),
		ResourceStep:      filepath.Join(os.Getenv("ARGO_EXECUTOR"), "resource-step"),
		Retry:             filepath.Join(os.Getenv("ARGO_EXECUTOR"), "retry"),
		Plugin:            filepath.Join(os.Getenv("TETHER_BIN"), "kubectl-tether"),
	}
	release := os.Getenv("SANDBOX_RELEASE")
	if release != "" {
		tools.Server, tools.Plugin = find("SANDBOX_RELEASE", "bin/pvc-tether"), find("SANDBOX_RELEASE", "bin/kubectl-tether")
		tools.Root = release
	}
	if len(missing) > 0 {
		return tools, fmt.Errorf("the sandbox lacks its programs; \"make test\" gets them:\n%w", errors.Join(missing...))
	}
	var err error
	if release == "" {
		tools.Root, err = findRoot()
	}
	return tools, err
}

func findRoot() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "deploy", "kustomization.yaml")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			err = errors.New("the sandbox must be started inside the checkout")
		}
		dir = filepath.Dir(dir)
	}
	return "", err
}
