package index

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
	"github.com/pvc-tether/pvc-tether/test/fixture"
)

func placed[O metav1.Object](object O, namespace, name string) O {
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func run(name string) *ownerref.Workflow {
	return &ownerref.Workflow{Identity: ownerref.Identity{Name: name, UID: types.UID(name + "-uid")}}
}

func tethered(name string, to *ownerref.Workflow) *corev1.PersistentVolumeClaim {
	claim := placed(fixture.Claim(name), "team", name)
	claim.Annotations[fixture.Reason], claim.Annotations[fixture.Creator] = "tethered", to.Name+"/"+string(to.UID)
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: to.Name, UID: to.UID}}
	return claim
}

func namesIn(f lifetime.Facts) (names []string) {
	for _, pod := range f.Pods {
		names = append(names, pod.Name)
	}
	for _, consumer := range f.Consumers {
		names = append(names, consumer.Name)
	}
	for _, wf := range f.Workflows {
		names = append(names, wf.Name)
	}
	slices.Sort(names)
	return names
}

func namesOf(claims []*lifetime.Claim) (names []string) {
	for _, claim := range claims {
		names = append(names, claim.Name)
	}
	slices.Sort(names)
	return names
}

func TestAround_GathersAllThatBearsOnAClaimAndNothingElse(t *testing.T) {
	ix := New()
	owner, parent, naming, retry := run("owner"), run("parent"), run("naming"), run("retry")
	owner.Parent, naming.Names, retry.Continues = parent.UID, "data", []string{"owner"}
	for _, wf := range []*ownerref.Workflow{owner, parent, naming, retry, run("unrelated")} {
		ix.Workflows.Put("team", wf.Name, wf)
	}
	ix.Pods.Add(placed(fixture.Pod("data"), "team", "mounter"))
	ix.Pods.Add(placed(fixture.Pod(fixture.Numbered("many-", 257)...), "team", "past-the-limit"))
	ix.Pods.Add(placed(fixture.Pod("data-2"), "team", "of-another-claim"))
	ix.Pods.Add(placed(fixture.Pod("data"), "other", "of-another-namespace"))
	ix.Claims.Add(placed(fixture.Clone("data"), "team", "clone"))
	consumers := ix.AddConsumerKind()
	consumers.Add(placed(fixture.Deployment("data"), "team", "service"))
	consumers.Add(placed(fixture.Deployment("data"), "other", "service-elsewhere"))
	consumers.Put("", "cluster-wide", &ownerref.Consumer{Identity: ownerref.Identity{Name: "cluster-wide"}, Claims: "data"})

	got := namesIn(ix.Around(facts.RecordedClaim(tethered("data", owner))))
	if want := []string{"clone", "cluster-wide", "mounter", "naming", "owner", "parent", "past-the-limit", "retry", "service"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestObjectChangesOrGoes_ItIsNoLongerFoundByWhatItHad(t *testing.T) {
	ix := New()
	around := func(claim string) []string {
		return namesIn(ix.Around(facts.RecordedClaim(placed(fixture.Claim(claim), "team", claim))))
	}
	ix.Pods.Add(placed(fixture.Pod("before"), "team", "pod"))
	ix.Pods.Add(placed(fixture.Pod("after"), "team", "pod"))
	if before, after := around("before"), around("after"); len(before) != 0 || len(after) != 1 {
		t.Errorf("got %v and %v", before, after)
	}
	ix.Pods.Put("team", "pod", nil)
	if after, namespaces := around("after"), ix.Pods.Namespaces(); len(after) != 0 || len(namespaces) != 0 {
		t.Errorf("got %v, in the namespaces %v", after, namespaces)
	}
}

func TestWorkflowChanges_TheClaimsThatItBearsOnAreFound(t *testing.T) {
	ix := New()
	wf, child, earlier, other := run("wf"), run("child"), run("earlier"), run("other")
	wf.Names, wf.Continues, child.Parent = "named", []string{"earlier"}, wf.UID
	ix.Workflows.Put("team", child.Name, child)
	for name, owner := range map[string]*ownerref.Workflow{"owned": wf, "of-its-child": child, "retried": earlier, "named": other, "mounted": other, "unrelated": other} {
		ix.Claims.Add(tethered(name, owner))
	}
	ix.Pods.Put("team", "step", &ownerref.Pod{Workflow: wf.Identity, Claims: []string{"mounted"}})

	if got := namesOf(ix.ClaimsAround("team", wf)); !slices.Equal(got, []string{"mounted", "named", "of-its-child", "owned", "retried"}) {
		t.Errorf("got %v", got)
	}
	if got := namesOf(ix.ClaimsNamed("team", EveryClaim)); len(got) != 6 {
		t.Errorf("an object past a limit names only %v", got)
	}
}

func TestClaimHasTooManyOwners_ItIsCutShortAndMustBeReadLive(t *testing.T) {
	claim := tethered("data", run("owner"))
	claim.ResourceVersion = "7"
	for _, name := range fixture.Numbered("other-", 2000) {
		claim.OwnerReferences = append(claim.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: types.UID(name)})
	}
	kept, excess := New().Claims.Read(claim)
	if len(kept.Owners) != 1 || kept.ResourceVersion != "" || excess != "96 KiB of owner references" {
		t.Errorf("got %d owners at version %q, past %q", len(kept.Owners), kept.ResourceVersion, excess)
	}
}
