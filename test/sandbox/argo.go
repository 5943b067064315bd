package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func (c *Cluster) installCRDs(ctx context.Context) error {
	if c.NoWorkflowCRD {
		return nil
	}
	// As in Argo's own manifests, which give a namespace's editors its kinds.
	forEditors := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "argo-aggregate-to-edit", Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-edit": "true"}},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"argoproj.io"}, Resources: []string{"workflows", "workflowtemplates", "cronworkflows"},
			Verbs: []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"},
		}},
	}
	return errors.Join(c.InstallCRDs(c.Tools.ArgoCRDs), c.Client.Create(ctx, forEditors))
}

// InstallCRDs installs the CRDs in a file or directory, and waits until they are served.
func (c *Cluster) InstallCRDs(path string) error {
	if _, err := envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Paths: []string{path}, ErrorIfPathMissing: true, MaxTime: Patience()}); err != nil {
		return fmt.Errorf("install the CRDs in %s: %w", path, err)
	}
	return nil
}

// startArgo runs Argo's controller. It tries to listen on port 6060 of every interface, which no flag changes.
func (c *Cluster) startArgo(ctx context.Context) error {
	if c.NoWorkflowCRD || c.NoArgoController {
		return nil
	}
	c.say("Starting Argo's workflow-controller")
	const namespace = "argo"
	err := errors.Join(
		c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}),
		c.Client.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "workflow-controller-configmap"},
			Data:       map[string]string{"metricsConfig": "enabled: false\n", "telemetryConfig": "enabled: false\n"},
		}))
	if err != nil {
		return err
	}
	argo, err := c.Spawn([]string{"LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=1s"}, c.Tools.Argo,
		"--kubeconfig="+c.Kubeconfig, "--namespace="+namespace, "--executor-image=argoexec:sandbox", "--qps=200", "--burst=400")
	if err != nil {
		return err
	}
	// Its health port may be taken by another sandbox, so the log is the sign that it has started.
	return UntilUp(ctx, argo, func() error {
		if log, _ := os.ReadFile(c.path("workflow-controller.log")); !bytes.Contains(log, []byte("Current Worker Numbers")) {
			return errors.New("the workflow-controller has not started its workers")
		}
		return nil
	})
}

// InstallCustomKinds installs a small CRD for each kind, and waits until they are served.
func (c *Cluster) InstallCustomKinds(kinds ...fixture.CustomKind) error {
	options := envtest.CRDInstallOptions{MaxTime: Patience()}
	for _, kind := range kinds {
		options.CRDs = append(options.CRDs, kind.CRD())
	}
	_, err := envtest.InstallCRDs(c.Config, options)
	return err
}
