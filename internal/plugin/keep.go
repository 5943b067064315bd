package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/pvc-tether/pvc-tether/internal/kube/claimpatch"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func (a *app) keepCommand() *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "keep CLAIM... | --all",
		Short: "Stop claims from being deleted with their runs",
		Long: `Annotate claims with pvc-tether/policy=keep and remove the Workflows that
own them, in one patch each. It works while the server is down or uninstalled.`,
		Example: `  kubectl tether keep -n team-a train-x7k2p-scratch
  kubectl tether keep --all -A    # back out: untether every claim in the cluster`,
		ValidArgsFunction: a.completeClaims,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.parse(args); err != nil {
				return err
			}
			return a.keep(cmd.Context(), s)
		},
	}
	s.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&s.all, "all", false, "every tethered claim")
	return cmd
}

func (a *app) keep(ctx context.Context, s selection) error {
	c, namespace, err := a.open(s.allNamespaces)
	if err != nil {
		return err
	}
	var jobs []job
	add := func(namespace, name string) {
		key := types.NamespacedName{Namespace: namespace, Name: name}
		jobs = append(jobs, job{key, func() (string, error) { return keepOne(ctx, c, key) }})
	}
	for _, name := range s.names {
		add(namespace, name)
	}
	if len(s.names) == 0 {
		err := c.EachClaim(ctx, namespace, nil, func(pvc *corev1.PersistentVolumeClaim) {
			if claim := facts.Claim(pvc); s.matches(pvc.Labels) && wasTethered(claim) && !claim.Terminating {
				add(pvc.Namespace, pvc.Name)
			}
		})
		c.Progress.Clear()
		if err != nil {
			return err
		}
	}
	if len(jobs) == 0 && !s.allNamespaces {
		// A mistyped namespace must not read as "all is safe".
		if _, err := c.Namespaces(ctx, namespace); apierrors.IsNotFound(err) {
			return err
		}
	}
	if len(jobs) == 0 {
		say(a.ErrOut, "No tethered claims found.")
	}
	return a.runAll(c.Progress, jobs)
}

// wasTethered also finds a claim whose reason was lost or edited, so that backing out leaves no reference of ours behind.
func wasTethered(claim ownerref.Claim) bool {
	ownedByCreator := slices.ContainsFunc(claim.Owners, func(ref metav1.OwnerReference) bool { return ref.UID == claim.Creator.UID })
	return len(claim.Tethers()) > 0 || ownedByCreator && claim.Reason != ownerref.AlreadyOwned
}

func keepOne(ctx context.Context, c client.Client, key types.NamespacedName) (string, error) {
	return "kept", retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pvc, err := c.Kube.CoreV1().PersistentVolumeClaims(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return noSuchClaim(key.Namespace, key.Name)
		} else if err != nil {
			return client.NamePermission(err, "get", "persistentvolumeclaims")
		}
		claim := facts.Claim(pvc)
		if claim.Terminating {
			return errors.New("it is being deleted already, and that cannot be undone")
		}
		patch := claimpatch.Keep(claim)
		if err := patch.Apply(ctx, c.Kube.CoreV1()); err != nil {
			return patchError(err)
		}
		if left := patch.Owners(); len(left) > 0 {
			return fmt.Errorf("annotated, but it will still be deleted with %s %s, an owner that pvc-tether did not add; see kubectl tether explain",
				display.Text(left[0].Kind), display.Text(left[0].Name))
		}
		return nil
	})
}
