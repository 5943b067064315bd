package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	certutil "k8s.io/client-go/util/cert"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

const reinstall = "install it: make deploy IMAGE=<image>, or the Helm chart"

// installation is where pvc-tether was found. config is nil if it was not.
type installation struct {
	config *admissionregistrationv1.MutatingWebhookConfiguration
	home   string
	// account is what the server runs as. It has no name if the Deployment was not found.
	account types.NamespacedName
}

// named is what one of our objects is called, with any prefix or suffix that kustomize has added.
func (i installation) named(name string) string {
	if i.config == nil {
		return name
	}
	return strings.Replace(i.config.Name, install.Name, name, 1)
}

func (i installation) usesCertManager() bool {
	return metav1.HasAnnotation(i.config.ObjectMeta, "cert-manager.io/inject-ca-from")
}

func (d *checker) readLogs() string {
	return fmt.Sprintf("kubectl logs -n %s deployment/%s", d.home, d.named(install.Name))
}

func (d *checker) checkCluster(ctx context.Context) error {
	info, err := d.Kube.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	if v, err := utilversion.ParseGeneric(info.GitVersion); err == nil && v.LessThan(utilversion.MajorMinor(1, 30)) {
		d.fail("upgrade the cluster", "Kubernetes %s is older than 1.30", info.GitVersion)
	} else {
		d.ok("Kubernetes %s", info.GitVersion)
	}
	// Any other error shows up in the checks that read Workflows.
	if err := d.Workflows.Probe(ctx, d.scope); errors.Is(err, argo.ErrNotInstalled) {
		d.fail("install Argo Workflows or Kubeflow Pipelines; pvc-tether waits for it", "%v", err)
	}
	return nil
}

func (d *checker) checkInstall(ctx context.Context) error {
	config, err := d.findConfiguration(ctx)
	if apierrors.IsNotFound(err) || err == nil && (len(config.Webhooks) == 0 || config.Webhooks[0].ClientConfig.Service == nil) {
		d.fail(reinstall, "no MutatingWebhookConfiguration %s points to a Service", install.Name)
		return nil
	} else if err != nil {
		return client.NamePermission(err, "get", "mutatingwebhookconfigurations")
	}
	d.installation = installation{config: config, home: config.Webhooks[0].ClientConfig.Service.Namespace}

	deployment, err := d.Kube.AppsV1().Deployments(d.home).Get(ctx, d.named(install.Name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		d.fail(reinstall, "namespace %s has no Deployment %s", d.home, d.named(install.Name))
		return nil
	} else if err != nil {
		return client.NamePermission(err, "get", "deployments")
	}
	d.account = types.NamespacedName{Namespace: d.home, Name: cmp.Or(deployment.Spec.Template.Spec.ServiceAccountName, "default")}
	switch {
	case *deployment.Spec.Replicas == 0:
		d.fail(resume(deployment), "paused: new claims get no owner, and no claim is deleted")
	case deployment.Status.ReadyReplicas == 0:
		d.fail(d.findWhyUnready(), "none of %d replicas is ready", *deployment.Spec.Replicas)
	case isStuck(deployment):
		d.fail(d.findNewPods(), "the rollout is stuck: its new pods do not become ready, so old ones still do the work")
	case isRollingOut(deployment):
		d.warn("wait a minute; if it lasts, "+d.findNewPods(), "a rollout has not finished, so old pods still do some of the work")
	case deployment.Status.ReadyReplicas < *deployment.Spec.Replicas:
		d.warn(d.findWhyUnready(), "only %d of %d replicas are ready", deployment.Status.ReadyReplicas, *deployment.Spec.Replicas)
	default:
		d.ok("%d of %d replicas ready in %s", deployment.Status.ReadyReplicas, *deployment.Spec.Replicas, d.home)
	}
	return nil
}

func isRollingOut(d *appsv1.Deployment) bool {
	return d.Status.UpdatedReplicas < d.Status.Replicas || d.Status.ObservedGeneration < d.Generation
}

// isStuck goes by the Deployment's own progressDeadlineSeconds.
func isStuck(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	})
}

// findWhyUnready starts with the log, since a kubelet reports only the status code of a failed probe.
func (d *checker) findWhyUnready() string {
	return fmt.Sprintf("kubectl logs -n %[1]s -l %[2]s; if they have not started, kubectl describe pods -n %[1]s", d.home, install.Selector)
}

func (d *checker) findNewPods() string {
	return fmt.Sprintf("kubectl get pods -n %s, and read the log of the one that is not ready", d.home)
}

// findConfiguration looks by label for one that kustomize has renamed.
func (d *checker) findConfiguration(ctx context.Context) (*admissionregistrationv1.MutatingWebhookConfiguration, error) {
	configs := d.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configs.Get(ctx, install.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return config, err
	}
	renamed, listErr := configs.List(ctx, metav1.ListOptions{LabelSelector: install.Selector})
	if listErr != nil || len(renamed.Items) == 0 {
		return nil, cmp.Or(listErr, err)
	}
	return &renamed.Items[0], nil
}

// excludes reports whether the webhooks leave a namespace out by its name.
func (i installation) excludes(namespace string) bool {
	if i.config == nil || i.config.Webhooks[0].NamespaceSelector == nil {
		return namespace == metav1.NamespaceSystem
	}
	return slices.ContainsFunc(i.config.Webhooks[0].NamespaceSelector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == corev1.LabelMetadataName && r.Operator == metav1.LabelSelectorOpNotIn && slices.Contains(r.Values, namespace)
	})
}

// resume goes through Helm where Helm installed it, since scaling with kubectl makes later upgrades conflict.
func resume(d *appsv1.Deployment) string {
	if release := d.Annotations["meta.helm.sh/release-name"]; release != "" {
		return fmt.Sprintf("helm upgrade -n %s %s <chart> --reuse-values --set replicas=2", d.Namespace, display.Text(release))
	}
	return fmt.Sprintf("kubectl scale -n %s deployment/%s --replicas=2", d.Namespace, d.Name)
}

func (d *checker) checkCertificate(ctx context.Context) error {
	if d.config == nil {
		return nil
	}
	fix := "a running replica repairs this within seconds; if it lasts, see " + d.readLogs()
	var ca []byte
	if d.usesCertManager() {
		fix = fmt.Sprintf("check cert-manager's cainjector, and kubectl describe certificates -n %s", d.home)
	} else if secret, err := d.Kube.CoreV1().Secrets(d.home).Get(ctx, install.CASecret, metav1.GetOptions{}); err == nil {
		// Without the Secret, the canary still proves trust.
		ca = secret.Data[corev1.TLSCertKey]
	}
	for _, hook := range d.config.Webhooks {
		bundle, _ := certutil.ParseCertsPEM(hook.ClientConfig.CABundle)
		if !slices.ContainsFunc(bundle, func(cert *x509.Certificate) bool { return time.Now().Before(cert.NotAfter) }) {
			d.fail(fix, "the caBundle of %s holds no valid certificate", hook.Name)
			return nil
		}
		if !bytes.Contains(hook.ClientConfig.CABundle, ca) {
			d.fail(fix, "the caBundle of %s lacks the CA in Secret %s", hook.Name, install.CASecret)
			return nil
		}
	}
	d.ok("every webhook has a valid CA")
	return nil
}
