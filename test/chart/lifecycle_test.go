package chart

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func TestInstallUpgradeUninstall(t *testing.T) {
	c := harness.Start(t, sandbox.Options{NoArgoController: true})
	tn := harness.NewTenant(t, c, "enforce")
	// Not the default namespace, to show that nothing depends on it.
	run := func(args ...string) {
		t.Helper()
		_, err := c.Run(t.Context(), "", helm(t), append(args, "--namespace=storage-tools", "--wait")...)
		harness.Must(t, err)
	}
	release := func(values ...string) {
		t.Helper()
		run(append([]string{"upgrade", "--install", "--create-namespace", "pvc-tether", "deploy/chart"}, values...)...)
	}
	webhooks := func() *admissionregistrationv1.MutatingWebhookConfiguration {
		config := &admissionregistrationv1.MutatingWebhookConfiguration{}
		harness.Must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "pvc-tether"}, config))
		return config
	}

	release()
	harness.Must(t, c.AwaitServing(t.Context()))
	tn.WantTethering()
	installed := webhooks()
	harness.Eventually(t, func() error { return checkRestoreIsRefused(tn) })

	release()
	if again := webhooks(); again.Generation != installed.Generation {
		t.Error("applying the chart again touched the webhooks, and so perhaps caBundle")
	}
	tn.WantTethering()

	// opentelemetry-operator 100 and 1009: private GKE needs another port, and EKS with Calico the host's network.
	release("--set=ports.webhook=10250,hostNetwork=true,networkPolicy.enabled=true,networkPolicy.webhookFrom[0].ipBlock.cidr=127.0.0.0/8",
		"--set=pipelineAccounts[0].namespace="+tn.Name+",pipelineAccounts[0].name="+fixture.Account, "--set=tolerations[0].operator=Exists",
		"--values=test/chart/testdata/platform.yaml", "--set=grafanaDashboard.enabled=true")
	harness.Must(t, c.AwaitServing(t.Context()))
	harness.Must(t, c.AwaitFinalizers(t.Context(), tn.Name, fixture.Account, true))
	if pod := c.Node.Replicas()[0].Pod.Spec; !pod.HostNetwork || !slices.Contains(pod.Containers[0].Args, "--webhook-bind-address=:10250") {
		t.Errorf("the values did not reach the pod: %+v", pod)
	}
	if !bytes.Equal(webhooks().Webhooks[0].ClientConfig.CABundle, installed.Webhooks[0].ClientConfig.CABundle) {
		t.Error("the upgrade changed the CA")
	}
	tn.WantTethering()
	harness.Kubectl(t, c, "tether", "doctor")

	wf, claim := tn.Run()
	release("--set=replicas=0")
	if out, _ := c.Kubectl(t.Context(), "tether", "doctor"); !strings.Contains(out, "fix: helm upgrade -n storage-tools pvc-tether") {
		t.Errorf("doctor does not say how to resume a Helm release:\n%s", out)
	}
	run("uninstall", "pvc-tether")
	if left := harness.Kubectl(t, c, "get", "-A", "-o", "name", "-l", "app.kubernetes.io/managed-by=Helm",
		"mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles,rolebindings,deployments,networkpolicies"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	tn.AwaitHeld(claim.Name, "tethered", wf)

	// With no server to let go of it, the claim outlives its Workflow.
	tn.Delete(wf)
	tn.AwaitHeld(claim.Name, "tethered")
}

// checkRestoreIsRefused offers a claim with another cluster's hold. It uses a namespace without a mode, where the webhook would not mend that.
func checkRestoreIsRefused(tn *harness.Tenant) error {
	claim := fixture.Claim("restored")
	claim.Namespace, claim.Annotations[fixture.Reason] = "default", "tethered"
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: claim.Namespace, UID: "of-another-cluster"}}
	err := tn.Cluster.Client.Create(tn.T.Context(), claim, client.DryRunAll)
	if err == nil || !strings.Contains(err.Error(), "remove metadata.ownerReferences") {
		return errors.Join(errors.New("the policy for restored claims did not refuse one"), err)
	}
	return nil
}
