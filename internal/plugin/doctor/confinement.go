package doctor

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

const reconfine = "apply this release's manifests again, and keep pvc-tether in the name of its service account"

var (
	accountPattern = regexp.MustCompile(install.AccountPattern)
	errNoClaim     = errors.New("there is no claim to try it on")
)

// checkConfinement reads each admission policy, and then tries as the server's account what the policy must refuse.
func (d *checker) checkConfinement(ctx context.Context) error {
	if d.account.Name == "" {
		return nil
	}
	probes := map[string]func(context.Context) error{install.ClaimsPolicy: d.tryToChangeAClaim}
	if !d.usesCertManager() {
		probes[install.BundlePolicy] = d.tryToChangeTheWebhook
	}
	for _, name := range slices.Sorted(maps.Keys(probes)) {
		policy := d.named(name)
		if fault, err := d.faultOf(ctx, policy); err != nil {
			return err
		} else if fault != "" {
			d.fail(reconfine, "%s is not confined: the policy %s %s", userName(d.account), policy, fault)
			continue
		}
		switch err := probes[name](ctx); {
		case errors.Is(err, errNoClaim):
			d.ok("%s names the server's account; %v", policy, err)
		case err == nil:
			d.fail("a new policy takes some seconds to act, so try again; if this lasts, "+reconfine, "%s is not confined: the policy %s let a forbidden dry run through", userName(d.account), policy)
		case strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+policy+"'"):
			d.ok("%s refused a forbidden dry run by the server's account", policy)
		default:
			d.warn("run doctor as a cluster administrator, who may impersonate that account", "%s names the server's account, but could not be tried: %v", policy, err)
		}
	}
	return nil
}

// faultOf says why a policy cannot bind the server's account. It is empty if nothing shows that.
func (d *checker) faultOf(ctx context.Context, name string) (string, error) {
	admission := d.Kube.AdmissionregistrationV1()
	binding, err := admission.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && (binding.Spec.PolicyName != name || !slices.Contains(binding.Spec.ValidationActions, admissionregistrationv1.Deny)) {
		return "has no binding that denies", nil
	} else if err != nil {
		return "", client.NamePermission(err, "get", "validatingadmissionpolicybindings")
	}
	policy, err := admission.ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "does not exist", nil
	} else if err != nil {
		return "", client.NamePermission(err, "get", "validatingadmissionpolicies")
	}
	for _, condition := range policy.Spec.MatchConditions {
		byPattern := strings.Contains(condition.Expression, install.AccountPattern) && accountPattern.MatchString(userName(d.account))
		if !byPattern && !strings.Contains(condition.Expression, "'"+userName(d.account)+"'") {
			return "is for another account", nil
		}
	}
	return "", nil
}

var dryRun = metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}

func (d *checker) tryToChangeAClaim(ctx context.Context) error {
	claims, err := d.Kube.CoreV1().PersistentVolumeClaims(d.scope).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return client.NamePermission(err, "list", "persistentvolumeclaims")
	}
	if len(claims.Items) == 0 {
		return errNoClaim
	}
	server, err := d.As(userName(d.account))
	if err != nil {
		return err
	}
	const patch = `{"metadata":{"annotations":{"pvc-tether/policy":"dry run of doctor"}}}`
	_, err = server.CoreV1().PersistentVolumeClaims(claims.Items[0].Namespace).Patch(ctx, claims.Items[0].Name, types.MergePatchType, []byte(patch), dryRun)
	return err
}

func (d *checker) tryToChangeTheWebhook(ctx context.Context) error {
	server, err := d.As(userName(d.account))
	if err != nil {
		return err
	}
	const patch = `[{"op":"replace","path":"/webhooks/0/name","value":"dry-run-of-doctor.pvc-tether.internal"}]`
	_, err = server.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(ctx, d.config.Name, types.JSONPatchType, []byte(patch), dryRun)
	return err
}
