package cache

import (
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

func extractNamespace(object metav1.Object) (*ownerref.Namespace, string) {
	return new(facts.Namespace(object.(*corev1.Namespace))), ""
}

// maxOwnerBytes is room for 250 owners with long names.
const maxOwnerBytes = 96 << 10

// extractClaim keeps them all, since the metrics total their sizes.
func extractClaim(object metav1.Object) (*ownerref.Claim, string) {
	claim := facts.Claim(object.(*corev1.PersistentVolumeClaim))
	size := 0
	share(&claim.Namespace, (*string)(&claim.Reason))
	for i, ref := range claim.Owners {
		size += 64 + ref.Size()
		share(&claim.Owners[i].APIVersion, &claim.Owners[i].Kind)
	}
	if size <= maxOwnerBytes {
		return &claim, claim.Excess
	}
	// Without a resourceVersion, the controller reads the whole claim before it decides anything.
	size, claim.ResourceVersion = 0, ""
	claim.Owners = slices.Clone(slices.DeleteFunc(claim.Owners, func(ref metav1.OwnerReference) bool {
		if !claim.IsOurs(ref) || size+ref.Size() > maxOwnerBytes {
			return true
		}
		size += 64 + ref.Size()
		return false
	}))
	return &claim, fmt.Sprintf("%d KiB of owner references", maxOwnerBytes>>10)
}

func claimKeys(claim *ownerref.Claim) (keys []indexKey) {
	var runs []types.UID
	for _, run := range (ownerref.Usage{Claim: *claim}).Related() {
		runs = append(runs, run.UID)
	}
	// A Workflow's last change can reach us after the garbage collector has taken its reference off a held claim.
	if claim.Held() {
		runs = append(runs, claim.FormerOwners()...)
	}
	slices.Sort(runs)
	for _, run := range slices.Compact(runs) {
		keys = append(keys, indexKey{byRun, string(run)})
	}
	if claim.Source != "" {
		keys = append(keys, indexKey{byClaim, claim.Source})
	}
	if claim.Watched() {
		keys = append(keys, keysFor(byStem, claim.LookupKeys()[2:]...)...)
	}
	return keys
}

// extractPod keeps the pods that mount a claim or set out to make one. Admission reads any other live.
func extractPod(object metav1.Object) (*ownerref.Pod, string) {
	pod := facts.Pod(object.(*corev1.Pod))
	if len(pod.Claims) == 0 && len(pod.Asks) == 0 && (pod.Step == nil || !pod.Step.Driver) {
		return nil, ""
	}
	share(&pod.Workflow.Name, (*string)(&pod.Workflow.UID), &pod.Template)
	for i := range pod.Claims {
		share(&pod.Claims[i])
	}
	return &pod, pod.Excess
}

// share lets objects that arrive together, such as the pods of one run, hold one copy of a text.
func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

func podKeys(pod *ownerref.Pod) []indexKey {
	keys := append(keysFor(byClaim, pod.Claims...), keysFor(byAsk, live.AskedFor(*pod)...)...)
	if len(pod.Claims) > 0 && pod.Workflow.Known() {
		keys = append(keys, indexKey{byRun, string(pod.Workflow.UID)})
	}
	return keys
}

// extractWorkflow keeps them all, since nothing in a Workflow shows whether it owns a claim.
func extractWorkflow(object metav1.Object) (*ownerref.Workflow, string) {
	wf := facts.Workflow(object.(*argo.Workflow))
	return &wf, wf.Excess
}

func workflowKeys(wf *ownerref.Workflow) []indexKey {
	return append(keysFor(byClaim, wf.Mentions()...), indexKey{byRun, string(wf.UID)})
}

func extractConsumer(object metav1.Object) (*ownerref.Consumer, string) {
	consumer := facts.Consumer(object)
	if len(consumer.Claims) == 0 {
		return nil, ""
	}
	return &consumer, consumer.Excess
}

func consumerKeys(consumer *ownerref.Consumer) []indexKey {
	return keysFor(byClaim, consumer.Claims...)
}
