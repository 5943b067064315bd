package site

import (
	"context"
	"errors"
	"fmt"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
)

// requireNoInstall looks by name, for what Remove would delete, and by label, for all or part of an install under other names.
func (s *Site) requireNoInstall(ctx context.Context) error {
	named, namedErr := s.Run(ctx, s.manifests, s.Tools.Kubectl, "get", "--ignore-not-found", "-o", "name", "-f", "-")
	labelled, labelledErr := s.Kubectl(ctx, "get", "mutatingwebhookconfigurations,validatingadmissionpolicies,deployments", "-A", "-o", "name", "-l", "app.kubernetes.io/name=pvc-tether")
	if err := errors.Join(namedErr, labelledErr); err != nil {
		return err
	}
	found := strings.Fields(named + labelled)
	if len(found) > 0 {
		return fmt.Errorf("it has pvc-tether already: %s", found[0])
	}
	return nil
}

// requireNoUsers keeps the test's install, which serves the whole cluster, away from other people's claims.
// An earlier install may have left some, which a new server could delete.
func (s *Site) requireNoUsers(ctx context.Context) error {
	var namespaces corev1.NamespaceList
	var claims corev1.PersistentVolumeClaimList
	if err := errors.Join(s.Client.List(ctx, &namespaces, client.HasLabels{fixture.Mode}), s.Client.List(ctx, &claims)); err != nil {
		return err
	}
	if len(namespaces.Items) > 0 {
		return fmt.Errorf("the namespace %s has the label %s, so the test's install would act on it", namespaces.Items[0].Name, fixture.Mode)
	}
	for _, claim := range claims.Items {
		reason := claim.Annotations[fixture.Reason]
		if reason == "tethered" || reason == "expiring" {
			return fmt.Errorf("the claim %s/%s is %s, as an uninstall leaves it, so the test's install could delete it", claim.Namespace, claim.Name, reason)
		}
	}
	return nil
}

func (s *Site) requireArgo(ctx context.Context) error {
	if err := s.Client.List(ctx, &wfv1.WorkflowList{}, client.Limit(1)); err != nil {
		return fmt.Errorf("it needs Argo Workflows, serving all namespaces: %w", err)
	}
	return nil
}

func (s *Site) findDefaultClass(ctx context.Context) error {
	var classes storagev1.StorageClassList
	if err := s.Client.List(ctx, &classes); err != nil {
		return err
	}
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			s.defaultClass = &class
			return nil
		}
	}
	return errors.New("it needs a default storage class")
}
