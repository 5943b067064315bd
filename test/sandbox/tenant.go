package sandbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// AddNamespace makes a namespace like standalone KFP's, whose pipeline-runner
// may manage claims but lacks the finalizer rule. An empty mode sets no label.
func (c *Cluster) AddNamespace(ctx context.Context, name, mode string) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if mode != "" {
		ns.Labels = map[string]string{ownerref.ModeLabel: mode}
	}
	meta := metav1.ObjectMeta{Namespace: name, Name: fixture.Account}
	for _, object := range []client.Object{
		ns,
		&corev1.ServiceAccount{ObjectMeta: meta},
		&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"persistentvolumeclaims"}, Verbs: []string{"*"}},
			{APIGroups: []string{"argoproj.io"}, Resources: []string{"workflowtaskresults"}, Verbs: []string{"create", "patch"}},
		}},
		fixture.RoleBinding(name, fixture.Account, "Role", fixture.Account),
	} {
		if err := c.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return c.AwaitAccess(ctx, fixture.User(name, fixture.Account), authorizationv1.ResourceAttributes{Namespace: name, Verb: "create", Resource: "persistentvolumeclaims"}, true)
}

// AddEditor gives a user Kubernetes' edit role in a namespace, and nothing else.
func (c *Cluster) AddEditor(ctx context.Context, namespace, user string) error {
	if _, err := c.Kubectl(ctx, "create", "rolebinding", user, "-n", namespace, "--clusterrole=edit", "--user="+user); err != nil {
		return err
	}
	return c.AwaitAccess(ctx, user, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: "argoproj.io", Resource: "workflows"}, true)
}

// GrantFinalizers applies the shipped RoleBinding for pipeline-runner.
func (c *Cluster) GrantFinalizers(ctx context.Context, namespace string) error {
	if _, err := c.Kubectl(ctx, "apply", "-n", namespace, "-f", "deploy/rbac/pipeline-runner.yaml"); err != nil {
		return err
	}
	return c.AwaitFinalizers(ctx, namespace, fixture.Account, true)
}

// RevokeFinalizers undoes GrantFinalizers.
func (c *Cluster) RevokeFinalizers(ctx context.Context, namespace string) error {
	if _, err := c.Kubectl(ctx, "delete", "-n", namespace, "-f", "deploy/rbac/pipeline-runner.yaml"); err != nil {
		return err
	}
	return c.AwaitFinalizers(ctx, namespace, fixture.Account, false)
}

// AwaitFinalizers waits until the API server sees that an account has, or lacks, the finalizer rule.
func (c *Cluster) AwaitFinalizers(ctx context.Context, namespace, account string, want bool) error {
	return c.AwaitAccess(ctx, fixture.User(namespace, account), authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: "update", Group: "argoproj.io", Resource: "workflows", Subresource: "finalizers",
	}, want)
}

// AwaitAccess waits until the API server's answer for a user is the wanted one.
func (c *Cluster) AwaitAccess(ctx context.Context, user string, access authorizationv1.ResourceAttributes, want bool) error {
	return Until(ctx, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &access}}
		if err := c.Client.Create(ctx, review); err != nil {
			return err
		}
		if review.Status.Allowed != want {
			return fmt.Errorf("%s to %s %s: allowed is %t", user, access.Verb, access.Resource, !want)
		}
		return nil
	})
}

// LoadWorkflow reads a Workflow from a path in the checkout.
func (c *Cluster) LoadWorkflow(path string) (*wfv1.Workflow, error) {
	data, err := os.ReadFile(filepath.Join(c.Tools.Root, path))
	if err != nil {
		return nil, err
	}
	var wf wfv1.Workflow
	return &wf, yaml.UnmarshalStrict(data, &wf)
}
