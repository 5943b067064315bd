package sandbox

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// Install applies the shipped manifests as they are, and waits until pvc-tether answers.
func (c *Cluster) Install(ctx context.Context) error {
	c.say("Installing pvc-tether: kubectl apply -k deploy")
	if _, err := c.Kubectl(ctx, "apply", "-k", "deploy"); err != nil {
		return err
	}
	return c.AwaitServing(ctx)
}

// AwaitServing waits for the roll-out, then for a canary to pass through the API server.
func (c *Cluster) AwaitServing(ctx context.Context) error {
	if err := c.AwaitRollout(ctx); err != nil {
		return err
	}
	return Until(ctx, func() error { return c.Canary(ctx) })
}

// AwaitRollout waits until exactly the wanted replicas run, all up to date and ready.
func (c *Cluster) AwaitRollout(ctx context.Context) error {
	return Until(ctx, func() error {
		var all appsv1.DeploymentList
		if err := c.Client.List(ctx, &all, client.MatchingLabels{"app.kubernetes.io/name": install.Name}); err != nil || len(all.Items) != 1 {
			return errors.Join(err, fmt.Errorf("found %d Deployments of pvc-tether", len(all.Items)))
		}
		d, replicas := all.Items[0], c.Node.Replicas()
		want := *d.Spec.Replicas
		if d.Status.ObservedGeneration != d.Generation || d.Status.Replicas != want || d.Status.UpdatedReplicas != want ||
			d.Status.ReadyReplicas != want || len(replicas) != int(want) {
			return fmt.Errorf("want %d replicas; %d processes run and the Deployment says %+v", want, len(replicas), d.Status)
		}
		for _, r := range replicas {
			if !r.Ready() {
				return fmt.Errorf("%s is not ready", r.Pod.Name)
			}
		}
		return nil
	})
}

// Canary fails unless pvc-tether answers a dry run.
func (c *Cluster) Canary(ctx context.Context) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "sandbox-canary", Labels: map[string]string{ownerref.ModeLabel: "audit"}}}
	if err := client.IgnoreAlreadyExists(c.Client.Create(ctx, ns)); err != nil {
		return err
	}
	return c.CanaryIn(ctx, ns.Name)
}

// CanaryIn is Canary in a namespace that has a mode already.
func (c *Cluster) CanaryIn(ctx context.Context, namespace string) error {
	claim := fixture.Claim("canary")
	claim.Namespace, claim.Annotations[ownerref.CanaryAnnotation] = namespace, ""
	if err := c.Client.Create(ctx, claim, client.DryRunAll); err != nil {
		return err
	}
	if claim.Annotations[ownerref.CanaryAnnotation] == "" {
		return errors.New("pvc-tether did not answer the canary")
	}
	return nil
}

// Scale sets the number of replicas, and waits for them.
func (c *Cluster) Scale(ctx context.Context, replicas int) error {
	if _, err := c.Kubectl(ctx, "scale", "-n", install.Namespace, "deployment", install.Name, fmt.Sprintf("--replicas=%d", replicas)); err != nil {
		return err
	}
	if replicas == 0 {
		return c.AwaitRollout(ctx)
	}
	return c.AwaitServing(ctx)
}

// AddFlags rolls pvc-tether out again with more flags.
func (c *Cluster) AddFlags(ctx context.Context, flags ...string) error {
	d := &appsv1.Deployment{}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: install.Namespace, Name: install.Name}, d); err != nil {
		return err
	}
	patch := client.StrategicMergeFrom(d.DeepCopy())
	d.Spec.Template.Spec.Containers[0].Args = append(d.Spec.Template.Spec.Containers[0].Args, flags...)
	if err := c.Client.Patch(ctx, d, patch); err != nil {
		return err
	}
	return c.AwaitRollout(ctx)
}
