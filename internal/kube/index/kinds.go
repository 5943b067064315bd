package index

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pvc-tether/pvc-tether/internal/kube/argo"
	"github.com/pvc-tether/pvc-tether/internal/kube/facts"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// This file says what is kept of each kind of object, and what it is found by.

func readNamespace(object metav1.Object) (*ownerref.Namespace, string) {
	return new(facts.Namespace(object.(*corev1.Namespace))), ""
}

// maxOwnerBytes is room for 250 owners with long names.
const maxOwnerBytes = 96 << 10

// readClaim keeps them all, since the metrics total their sizes.
func readClaim(object metav1.Object) (*lifetime.Claim, string) {
	claim := facts.RecordedClaim(object.(*corev1.PersistentVolumeClaim))
	size := 0
	share(&claim.Namespace, (*string)(&claim.Reason))
	if signed := claim.Signature; signed != nil {
		share(&signed.Command, &signed.User, &signed.Note)
	}
	if claim.Record != nil {
		shareRecord(&claim)
	}
	for i, ref := range claim.Owners {
		size += storedSize(ref)
		owner := &claim.Owners[i]
		share(&owner.APIVersion, &owner.Kind)
		if !ownerref.IsWorkflow(ref) {
			share(&owner.Name, (*string)(&owner.UID))
		}
	}
	if size <= maxOwnerBytes {
		return &claim, claim.Excess
	}
	// Without a resourceVersion, the controller reads the whole claim before it decides anything.
	claim.ResourceVersion = ""
	claim.Owners = ourFirstOwners(claim.Claim)
	return &claim, fmt.Sprintf("%d KiB of owner references", maxOwnerBytes>>10)
}

// shareRecord lets a record use the copies of texts that its claim, or other claims, have already.
// To assign an equal text changes no value, but frees the second copy.
func shareRecord(claim *lifetime.Claim) {
	record := claim.Record
	if record.Claim == claim.UID {
		record.Claim = claim.UID
	}
	for i := range record.Settings {
		entry := &record.Settings[i]
		share((*string)(&entry.Kind), (*string)(&entry.UID), &entry.Said.For, &entry.Said.FailedFor)
	}
	for i, run := range record.Runs {
		share((*string)(&record.Runs[i].CountFrom), (*string)(&record.Runs[i].Outcome))
		if run.Identity == claim.Creator {
			record.Runs[i].Identity = claim.Creator
		}
	}
}

func storedSize(ref metav1.OwnerReference) int { return 64 + ref.Size() }

// ourFirstOwners are as many of our references as fit in maxOwnerBytes.
func ourFirstOwners(claim ownerref.Claim) []metav1.OwnerReference {
	var kept []metav1.OwnerReference
	size := 0
	for _, ref := range claim.Owners {
		if claim.IsOurs(ref) && size+storedSize(ref) <= maxOwnerBytes {
			kept = append(kept, ref)
			size += storedSize(ref)
		}
	}
	return kept
}

func claimKeys(claim *lifetime.Claim) (keys []key) {
	if claim.Source != "" {
		keys = append(keys, key{byClaim, claim.Source})
	}
	if !claim.Watched() {
		return keys
	}
	for _, run := range relatedRuns(*claim, nil) {
		keys = append(keys, key{byRun, string(run)})
	}
	stems := slices.DeleteFunc(claim.LookupKeys(), func(name string) bool { return name == claim.Name || name == EveryClaim })
	return append(keys, keysFor(byStem, stems...)...)
}

// readPod keeps the pods that mount a claim or set out to make one. Admission reads any other live.
func readPod(object metav1.Object) (*ownerref.Pod, string) {
	pod := facts.Pod(object.(*corev1.Pod))
	isDriver := pod.Step != nil && pod.Step.Driver
	if len(pod.Claims) == 0 && len(pod.Asks) == 0 && !isDriver {
		return nil, ""
	}
	share(&pod.Workflow.Name, (*string)(&pod.Workflow.UID), &pod.Template)
	for i := range pod.Claims {
		share(&pod.Claims[i])
	}
	return &pod, pod.Excess
}

// share lets objects that arrive together, such as the pods of one run, use one copy of a text.
func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

func podKeys(pod *ownerref.Pod) []key {
	keys := append(keysFor(byClaim, pod.Claims...), keysFor(byAsk, AskedFor(*pod)...)...)
	if len(pod.Claims) > 0 && pod.Workflow.Known() {
		keys = append(keys, key{byRun, string(pod.Workflow.UID)})
	}
	return keys
}

// AskedFor names the claims that an unfinished resource step is about to make.
func AskedFor(pod ownerref.Pod) []string {
	var names []string
	for _, ask := range pod.Asks {
		if ask.Name != "" && !pod.Finished {
			names = append(names, ask.Name)
		}
	}
	return names
}

// readWorkflow keeps them all, since nothing in a Workflow shows whether it owns a claim.
func readWorkflow(object metav1.Object) (*ownerref.Workflow, string) {
	wf := facts.Run(object.(*argo.Workflow))
	return &wf, cmp.Or(wf.Excess, wf.Unread)
}

func workflowKeys(wf *ownerref.Workflow) []key {
	keys := keysFor(byRun, string(wf.UID))
	marked := (&ownerref.Workflow{Marks: wf.Marks, Unread: wf.Unread}).Mentions()
	keys = append(keys, keysFor(byClaim, marked...)...)
	if wf.Parent != "" {
		keys = append(keys, key{byParent, string(wf.Parent)})
	}
	return append(keys, keysFor(byContinued, wf.Continues...)...)
}

func readConsumer(object metav1.Object) (*ownerref.Consumer, string) {
	consumer := facts.Consumer(object)
	if consumer.Claims == "" {
		return nil, ""
	}
	return &consumer, consumer.Excess
}

func namesOfRun(run *ownerref.Workflow) ownerref.Words { return run.Names }

func namesOfConsumer(consumer *ownerref.Consumer) ownerref.Words { return consumer.Claims }
