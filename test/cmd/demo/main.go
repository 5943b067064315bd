// Command demo runs one pipeline with and without pvc-tether, and says what becomes of its claims.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const (
	kfpRelease = "2.17.0"
	ttlSeconds = 5
)

// The suffixes of the pipeline's claims. KFP puts a UUID before each.
const (
	model   = "-model-keep"
	scratch = "-scratch"
)

func main() {
	sandbox.Main(func(ctx context.Context, c *sandbox.Cluster) error {
		fmt.Printf("\nThe pipeline is modelled on examples/kfp-v2, with a TTL of %d s. It makes two claims:\n", ttlSeconds)
		fmt.Println("a scratch claim, and one for the model, which is kept because its name ends in -keep.")
		fmt.Println("Kubernetes, Argo and pvc-tether are real. The node and KFP's driver are stand-ins.")

		fmt.Println("\n1. In a namespace without the label")
		if err := (run{c, "unlabelled", "", ""}).showALeak(ctx); err != nil {
			return err
		}
		fmt.Println("   The scratch claim has leaked. It would be billed for ever.")

		fmt.Println("\n2. In a namespace labelled pvc-tether/mode=enforce, with no other setting")
		fmt.Println("   The Namespace becomes a second owner. That is the hold: Kubernetes deletes nothing until pvc-tether lets go.")
		if err := (run{c, "opted-in", "enforce", ""}).showACleanUp(ctx); err != nil {
			return err
		}
		fmt.Println("   The scratch claim went with its Workflow, and the model stayed.")

		fmt.Println("\n3. The same, with pvc-tether/keep-for=8s on the namespace")
		if err := (run{c, "team-a", "enforce", "8s"}).showACleanUp(ctx); err != nil {
			return err
		}
		fmt.Println("   The scratch claim outlived its Workflow until the announced date.")
		return nil
	})
}

type run struct {
	*sandbox.Cluster
	namespace, mode, keepFor string
}

// showALeak fails unless both claims outlive the Workflow.
func (r run) showALeak(ctx context.Context) error {
	wf, _, err := r.succeed(ctx)
	if err != nil {
		return err
	}
	if err := r.awaitTTL(ctx, wf); err != nil {
		return err
	}
	// The pods going shows that the garbage collector has dealt with the Workflow's dependents.
	if err := sandbox.Until(ctx, func() error {
		var pods corev1.PodList
		err := r.Client.List(ctx, &pods, client.InNamespace(r.namespace))
		return errors.Join(err, unless(len(pods.Items) == 0, "the run's pods remain"))
	}); err != nil {
		return err
	}
	_, err = r.expect(ctx, "The garbage collector has run. What is left:", model, scratch)
	return err
}

// showACleanUp fails unless pvc-tether lets go of the scratch claim, and only the model remains.
func (r run) showACleanUp(ctx context.Context) error {
	wf, claim, err := r.succeed(ctx)
	if err != nil {
		return err
	}
	follower, err := r.Follow(ctx, claim)
	if err != nil {
		return err
	}
	if err := r.awaitTTL(ctx, wf); err != nil {
		return err
	}
	deleted := time.Now()
	versions, err := follower.UntilDeleted()
	if err != nil {
		return err
	}
	last := versions[len(versions)-1]
	if err := sandbox.CheckLetGo(last); err != nil {
		return err
	}
	if deadline := last.Annotations[ownerref.ExpiresAnnotation]; deadline != "" {
		fmt.Printf("   pvc-tether held the scratch claim, and announced that it would go at %s.\n", deadline)
	}
	fmt.Printf("   After %.0f s pvc-tether had found that nobody wanted the scratch claim, and let go.\n", time.Since(deleted).Seconds())
	_, err = r.expect(ctx, "The garbage collector deleted it. What is left:", model)
	return err
}

// succeed runs the pipeline, and returns its Workflow and its scratch claim.
func (r run) succeed(ctx context.Context) (*wfv1.Workflow, *corev1.PersistentVolumeClaim, error) {
	wf, err := r.submit(ctx)
	if err != nil {
		return nil, nil, err
	}
	fmt.Printf("   Submitted Workflow %s\n", wf.Name)
	if err := sandbox.Until(ctx, func() error {
		return errors.Join(r.Client.Get(ctx, client.ObjectKeyFromObject(wf), wf), unless(wf.Status.Fulfilled(), "the run has not finished"))
	}); err != nil {
		return nil, nil, err
	}
	if wf.Status.Phase != wfv1.WorkflowSucceeded {
		return nil, nil, fmt.Errorf("the run ended %s: %s", wf.Status.Phase, wf.Status.Message)
	}
	claims, err := r.expect(ctx, "It succeeded. Its claims:", model, scratch)
	if err != nil {
		return nil, nil, err
	}
	return wf, &claims[1], nil
}

func (r run) awaitTTL(ctx context.Context, wf *wfv1.Workflow) error {
	finished := time.Now()
	if err := sandbox.Until(ctx, func() error {
		return unless(apierrors.IsNotFound(r.Client.Get(ctx, client.ObjectKeyFromObject(wf), wf)), "the Workflow outlived its TTL")
	}); err != nil {
		return err
	}
	fmt.Printf("   Argo deleted the Workflow %.0f s later.\n", time.Since(finished).Seconds())
	return nil
}

func (r run) submit(ctx context.Context) (*wfv1.Workflow, error) {
	if err := r.AddNamespace(ctx, r.namespace, r.mode); err != nil {
		return nil, err
	}
	if r.keepFor != "" {
		if _, err := r.Kubectl(ctx, "annotate", "namespace", r.namespace, ownerref.KeepForAnnotation+"="+r.keepFor); err != nil {
			return nil, err
		}
	}
	if err := r.GrantFinalizers(ctx, r.namespace); err != nil {
		return nil, err
	}
	wf := fixture.V2Example(kfpRelease).Workflow()
	wf.Namespace = r.namespace
	wf.Spec.TTLStrategy = &wfv1.TTLStrategy{SecondsAfterCompletion: new(int32(ttlSeconds))}
	return wf, r.Client.Create(ctx, wf)
}

// expect waits until the namespace's claims have the wanted suffixes, then prints and returns them.
func (r run) expect(ctx context.Context, heading string, want ...string) ([]corev1.PersistentVolumeClaim, error) {
	var claims corev1.PersistentVolumeClaimList
	err := sandbox.Until(ctx, func() error {
		err := r.Client.List(ctx, &claims, client.InNamespace(r.namespace))
		slices.SortFunc(claims.Items, func(a, b corev1.PersistentVolumeClaim) int { return strings.Compare(suffix(a), suffix(b)) })
		var got []string
		for _, claim := range claims.Items {
			got = append(got, suffix(claim))
		}
		return errors.Join(err, unless(slices.Equal(got, want), fmt.Sprintf("want the claims %v, found %v", want, got)))
	})
	if err != nil {
		return nil, err
	}
	fmt.Println("  ", heading)
	for _, claim := range claims.Items {
		owner := "no owner"
		var owners []string
		for _, ref := range claim.OwnerReferences {
			owners = append(owners, ref.Kind+" "+ref.Name)
			owner = "owned by " + strings.Join(owners, " and ")
		}
		if reason := claim.Annotations[ownerref.ReasonAnnotation]; reason != "" {
			owner += " (" + reason + ")"
		}
		fmt.Printf("     %.8s…%-12s %s\n", claim.Name, suffix(claim), owner)
	}
	return claims.Items, nil
}

func suffix(claim corev1.PersistentVolumeClaim) string {
	const uuidLength = 36
	return claim.Name[uuidLength:]
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return errors.New(problem)
}
