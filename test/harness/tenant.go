package harness

import (
	"fmt"
	"sync/atomic"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var tenants atomic.Int64

// Tenant is a namespace of one test's own.
type Tenant struct {
	T       testing.TB
	Cluster *sandbox.Cluster
	Name    string
}

// NewTenant labels the namespace with mode, unless that is empty.
func NewTenant(tb testing.TB, c *sandbox.Cluster, mode string) *Tenant {
	tb.Helper()
	name := fmt.Sprintf("team-%d", tenants.Add(1))
	Must(tb, c.AddNamespace(tb.Context(), name, mode))
	return &Tenant{T: tb, Cluster: c, Name: name}
}

// Create makes an object in the tenant's namespace, as an administrator.
func Create[O client.Object](tn *Tenant, object O) O {
	tn.T.Helper()
	object.SetNamespace(tn.Name)
	Must(tn.T, tn.Cluster.Client.Create(tn.T.Context(), object))
	return object
}

// Namespace is the tenant's Namespace, to edit.
func (tn *Tenant) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tn.Name}}
}

// Kubectl runs kubectl in the namespace.
func (tn *Tenant) Kubectl(args ...string) string {
	tn.T.Helper()
	return Kubectl(tn.T, tn.Cluster, append(args, "--namespace="+tn.Name)...)
}

// Patch applies a JSON merge patch.
func (tn *Tenant) Patch(object client.Object, patch string) {
	tn.T.Helper()
	Must(tn.T, tn.Cluster.Client.Patch(tn.T.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Annotate sets one annotation.
func (tn *Tenant) Annotate(object client.Object, key, value string) {
	tn.T.Helper()
	tn.Patch(object, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// SetMode relabels the namespace. An empty mode removes the label.
func (tn *Tenant) SetMode(mode string) {
	tn.T.Helper()
	value := "null"
	if mode != "" {
		value = fmt.Sprintf("%q", mode)
	}
	tn.Patch(tn.Namespace(), fmt.Sprintf(`{"metadata":{"labels":{%q:%s}}}`, fixture.Mode, value))
}

// Disown removes one owner from a claim, as a person would.
func (tn *Tenant) Disown(claim *corev1.PersistentVolumeClaim, owner types.UID) {
	tn.T.Helper()
	patch := fmt.Sprintf(`{"metadata":{"ownerReferences":[{"$patch":"delete","uid":%q}]}}`, owner)
	Must(tn.T, tn.Cluster.Client.Patch(tn.T.Context(), claim, client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
}

// Finish ends a hand-driven Workflow.
func (tn *Tenant) Finish(wf *wfv1.Workflow, phase wfv1.WorkflowPhase) {
	tn.T.Helper()
	tn.Patch(wf, fmt.Sprintf(`{"status":{"phase":%q}}`, phase))
}

// FinishPod ends a hand-driven pod.
func (tn *Tenant) FinishPod(pod *corev1.Pod, phase corev1.PodPhase) {
	tn.T.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase))
	Must(tn.T, tn.Cluster.Client.Status().Patch(tn.T.Context(), pod, patch))
}

// Delete deletes an object and waits until it is gone.
func (tn *Tenant) Delete(object client.Object, opts ...client.DeleteOption) {
	tn.T.Helper()
	Must(tn.T, tn.Cluster.Client.Delete(tn.T.Context(), object, opts...))
	tn.AwaitGone(object)
}

// Warnings collects what the API server warns of.
type Warnings []string

// HandleWarningHeader implements rest.WarningHandler.
func (w *Warnings) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

// TryAs sends a claim with a pod's token.
func (tn *Tenant) TryAs(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim, warnings rest.WarningHandler, opts metav1.CreateOptions) (*corev1.PersistentVolumeClaim, error) {
	claims, err := tn.Cluster.Node.ClaimsAs(tn.T.Context(), pod, warnings)
	if err != nil {
		return nil, err
	}
	return claims.Create(tn.T.Context(), claim, opts)
}

// CreateAs makes a claim with a pod's token.
func (tn *Tenant) CreateAs(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	tn.T.Helper()
	created, err := tn.TryAs(pod, claim, rest.NoWarnings{}, metav1.CreateOptions{})
	Must(tn.T, err)
	return created
}

// Run starts a hand-driven Workflow whose volume step makes one per-run claim.
func (tn *Tenant) Run() (*wfv1.Workflow, *corev1.PersistentVolumeClaim) {
	tn.T.Helper()
	wf := Create(tn, fixture.Workflow("run-"))
	name := wf.Name + "-data"
	return wf, tn.CreateAs(Create(tn, fixture.VolumePod(wf, name)), fixture.Claim(name))
}

// Provision has a step of a run make the claim <run>-<suffix>, and waits for its volume unless the class is "absent".
func (tn *Tenant) Provision(wf *wfv1.Workflow, suffix, class string) *corev1.PersistentVolumeClaim {
	tn.T.Helper()
	claim := fixture.Claim(wf.Name + "-" + suffix)
	claim.Spec.StorageClassName = &class
	claim = tn.CreateAs(Create(tn, fixture.VolumePod(wf, claim.Name)), claim)
	if class != "absent" {
		tn.Kubectl("wait", "pvc/"+claim.Name, "--for=jsonpath={.status.phase}=Bound", "--timeout=2m")
		Must(tn.T, tn.Cluster.Client.Get(tn.T.Context(), client.ObjectKeyFromObject(claim), claim))
	}
	return claim
}

// CreateFrom makes the object of a manifest.
func (tn *Tenant) CreateFrom(manifest string) {
	tn.T.Helper()
	_, err := tn.Cluster.Run(tn.T.Context(), manifest, tn.Cluster.Tools.Kubectl, "create", "-n", tn.Name, "-f", "-")
	Must(tn.T, err)
}

// LetStepsManage gives the pipelines' account every right to a resource, such as "workflows.argoproj.io".
func (tn *Tenant) LetStepsManage(resource string) {
	tn.T.Helper()
	kind := schema.ParseGroupResource(resource)
	rule := rbacv1.PolicyRule{APIGroups: []string{kind.Group}, Resources: []string{kind.Resource}, Verbs: []string{"*"}}
	Create(tn, &rbacv1.Role{ObjectMeta: fixture.Meta(resource), Rules: []rbacv1.PolicyRule{rule}})
	Create(tn, fixture.RoleBinding(tn.Name, fixture.Account, "Role", resource))
	access := authorizationv1.ResourceAttributes{Namespace: tn.Name, Verb: "create", Group: kind.Group, Resource: kind.Resource}
	Must(tn.T, tn.Cluster.AwaitAccess(tn.T.Context(), fixture.User(tn.Name, fixture.Account), access, true))
}
