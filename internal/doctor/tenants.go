package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pvc-tether/pvc-tether/internal/argo"
	"github.com/pvc-tether/pvc-tether/internal/display"
	"github.com/pvc-tether/pvc-tether/internal/facts"
	"github.com/pvc-tether/pvc-tether/internal/install"
	"github.com/pvc-tether/pvc-tether/internal/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// tenants is what was found in the namespaces that have opted in.
type tenants struct {
	optedIn      []string
	accounts     map[types.NamespacedName]bool
	secretTokens []string
}

func (e *exam) isOptedIn(namespace string) bool {
	_, found := slices.BinarySearch(e.optedIn, namespace)
	return found
}

func (e *exam) checkNamespaces(ctx context.Context) error {
	e.accounts = map[types.NamespacedName]bool{}
	namespaces, err := e.Namespaces(ctx, e.scope)
	if err != nil {
		return err
	}
	modes := map[ownerref.Mode]int{}
	for _, ns := range namespaces {
		for _, mistake := range inventory.Mistakes(ns) {
			e.fail("kubectl edit namespace "+ns.Name, "%s: %s", ns.Name, mistake)
		}
		switch mode := facts.Namespace(ns).Mode(); {
		case mode == ownerref.ModeOff || ns.DeletionTimestamp != nil:
		case ns.Name == metav1.NamespaceSystem || ns.Name == e.home:
			e.warn(fmt.Sprintf("kubectl label namespace %s %s-", ns.Name, ownerref.ModeLabel), "%s is labelled, but is always excluded", ns.Name)
		default:
			e.optedIn = append(e.optedIn, ns.Name)
			modes[mode]++
		}
	}
	slices.Sort(e.optedIn)
	if len(e.optedIn) == 0 {
		e.warn(fmt.Sprintf("kubectl label namespace %s %s=audit", cmp.Or(e.scope, "<name>"), ownerref.ModeLabel), "none has opted in, so pvc-tether does nothing")
	} else {
		e.ok("%d in enforce, %d in audit", modes[ownerref.ModeEnforce], modes[ownerref.ModeAudit])
	}
	return nil
}

func (e *exam) checkWorkflows(ctx context.Context) error {
	var immortal []string
	err := e.EachWorkflow(ctx, e.scope, func(wf *argo.Workflow, _ []byte) {
		if !e.isOptedIn(wf.Namespace) {
			return
		}
		e.noteCredentials(wf)
		run := inventory.NewRun(wf)
		_, afterSuccess := run.TTL(false)
		_, afterFailure := run.TTL(true)
		_, afterItsEnd := run.TTL(run.Failed)
		expires := afterSuccess && afterFailure || run.Finished && afterItsEnd
		// KFP's persistence agent deletes its runs, and a CronWorkflow trims its history.
		if !expires && run.RunID == "" && !slices.ContainsFunc(wf.OwnerReferences, facts.IsScheduler) {
			immortal = append(immortal, wf.Namespace+"/"+wf.Name)
		}
	})
	switch {
	case errors.Is(err, argo.ErrNotInstalled):
	case err != nil:
		return err
	case len(immortal) > 0:
		e.warn("set spec.ttlStrategy.secondsAfterCompletion, in the Workflow or in Argo's workflowDefaults",
			"no TTL will delete %s, nor their claims: %s", display.Count(len(immortal), "Workflow"), display.Some(immortal))
	default:
		e.ok("every Workflow in those namespaces has a TTL, or KFP or a schedule to delete it")
	}
	return nil
}

func (e *exam) noteCredentials(wf *argo.Workflow) {
	accounts := []string{cmp.Or(wf.Spec.ServiceAccountName, wf.Status.StoredSpec.ServiceAccountName, "default")}
	executor := cmp.Or(wf.Spec.Executor, wf.Status.StoredSpec.Executor)
	for _, t := range wf.AllTemplates() {
		if t.Resource != nil {
			accounts, executor = append(accounts, t.ServiceAccountName), cmp.Or(executor, t.Executor)
		}
	}
	for _, account := range accounts {
		// A tenant wrote this name, and it will go into a command.
		if len(validation.IsDNS1123Subdomain(account)) == 0 {
			e.accounts[types.NamespacedName{Namespace: wf.Namespace, Name: account}] = true
		}
	}
	if executor != nil && executor.ServiceAccountName != "" {
		e.secretTokens = append(e.secretTokens, "Workflow "+wf.Namespace+"/"+wf.Name)
	}
}

func (e *exam) checkTokens(ctx context.Context) error {
	claims, err := e.Claims(ctx, e.scope)
	if err != nil {
		return err
	}
	for _, pvc := range claims {
		if facts.Claim(pvc).Reason == ownerref.NoPodIdentity {
			e.secretTokens = append(e.secretTokens, "claim "+pvc.Namespace+"/"+pvc.Name)
		}
	}
	if len(e.secretTokens) == 0 {
		e.ok("no step uses a Secret token")
		return nil
	}
	e.warn("remove executor.serviceAccountName, or use kubectl tether adopt after each run",
		"a Secret token names no pod, so its claims get no owner: %s", display.Some(e.secretTokens))
	return nil
}

func (e *exam) checkFinalizers(ctx context.Context) error {
	err := inventory.Each(ctx, e.Reader, "serviceaccounts", e.Kube.CoreV1().ServiceAccounts(e.scope).List, func(account *corev1.ServiceAccount) {
		if e.isOptedIn(account.Namespace) && (account.Name == "pipeline-runner" || account.Name == "default-editor") {
			e.accounts[types.NamespacedName{Namespace: account.Namespace, Name: account.Name}] = true
		}
	})
	if err != nil {
		return err
	}
	lacking := 0
	for _, account := range slices.SortedFunc(maps.Keys(e.accounts), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }) {
		allowed, err := e.maySetFinalizers(ctx, account)
		if err != nil {
			return err
		}
		if !allowed {
			lacking++
			e.warn(fmt.Sprintf("kubectl create rolebinding pvc-tether-%[1]s -n %[2]s --clusterrole=%[3]s --serviceaccount=%[2]s:%[1]s", account.Name, account.Namespace, install.FinalizerRole),
				"%s lacks the finalizer rule: its claims are tethered, but without blockOwnerDeletion", account)
		}
	}
	if lacking == 0 {
		e.ok("%s checked; none lacks the finalizer rule", display.Count(len(e.accounts), "pipeline account"))
	}
	return nil
}

func (e *exam) maySetFinalizers(ctx context.Context, account types.NamespacedName) (bool, error) {
	e.Progress.Step("Checking accounts")
	review, err := e.Kube.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		Groups: []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + account.Namespace},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: account.Namespace, Verb: "update", Group: workflow.Group, Resource: workflow.WorkflowPlural, Subresource: "finalizers",
		},
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, inventory.NamePermission(err, "create", "subjectaccessreviews")
}

func (e *exam) checkStorage(ctx context.Context) error {
	var retaining []string
	err := inventory.Each(ctx, e.Reader, "storageclasses", e.Kube.StorageV1().StorageClasses().List, func(class *storagev1.StorageClass) {
		if inventory.Retains(class) {
			retaining = append(retaining, class.Name)
		}
	})
	switch {
	case err != nil:
		return err
	case len(retaining) > 0:
		e.warn("give scratch claims a class with reclaimPolicy: Delete", "disks of these Retain classes stay, and are billed, after their claims go: %s", display.Some(retaining))
	default:
		e.ok("no storage class has reclaimPolicy: Retain")
	}
	return nil
}
