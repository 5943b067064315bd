package ownerref

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Identity names one object. The UID identifies it; the name only finds it.
type Identity struct {
	Name string
	UID  types.UID
}

// Known reports whether the identity names anything.
func (id Identity) Known() bool { return id.UID != "" }

// String is the form of WorkflowAnnotation.
func (id Identity) String() string { return id.Name + "/" + string(id.UID) }

// Claim holds what the rules need of a PersistentVolumeClaim.
type Claim struct {
	Identity
	Namespace       string
	ResourceVersion string
	GenerateName    string
	Created         time.Time
	Policy          Setting
	Retention       Retention
	// KeepMark is another tool's way of saying keep, as KeepMark names it.
	KeepMark string
	// Source is the claim that this one is a clone of, until it is bound.
	Source string
	Owners []metav1.OwnerReference
	// Volume is empty until the claim is bound. Bytes is the size of that volume, or else the size asked for.
	Volume string
	Bytes  int64
	// Static is set when the claim asks for a particular volume.
	Static bool
	// Prefilled is set when it has a data source, such as a snapshot or another claim.
	Prefilled   bool
	Terminating bool

	// Protected is set while it has Kubernetes' finalizer, which waits for every pod that names it.
	Protected bool

	// Reason, Creator and CoOwners are read back from our annotations.
	Reason   Reason
	Creator  Identity
	CoOwners []types.UID
	// CoOwnerNames are the names of the latest CoOwners.
	CoOwnerNames []string
	// HadHold is set if it has the record that comes with a hold.
	HadHold bool
	// Patched is set when we have changed the claim since admission.
	Patched bool
	// Excess names a limit that the object is past, if any. docs/reference.md says how its facts are then read.
	Excess string
}

// Pod holds what the rules need of a pod.
type Pod struct {
	Identity
	// Workflow is the Argo Workflow that controls the pod, if one does.
	Workflow Identity
	// Controller is the custom resource that controls the pod, if that is of a kind that we watch. It has no Claims.
	Controller *Consumer
	// Claims are the names of the claims that it mounts. OtherPlaceholder stands for all.
	Claims    []string
	Policy    Setting
	Retention Retention
	// Template names the Argo template that it runs. It is OtherPlaceholder if that cannot be read.
	Template string
	// Step is set when the pod is a resource step or a CreatePVC driver.
	Step *Step
	// Asks are the claims in a resource step's manifest, without times.
	Asks []Attempt
	// Account is the service account that a resource step calls the API as. It is empty where only its Workflow says.
	Account string
	// UnknownDriver is set when it is one of KFP's drivers, and no CreatePVC in a form that we know.
	UnknownDriver bool
	// Service is set when a controller restarts the pod for ever.
	Service     bool
	Finished    bool
	Terminating bool
	// Disrupted is set if it was evicted or its node was lost. It may then be marked as finished while it still runs.
	Disrupted bool
	// HasCacheKey is set when KFP's v1 cache will remember the pod's outputs.
	HasCacheKey bool
	// Memoized is set when its own template has Argo's memoize.
	Memoized bool
	// EndedAt is when a Finished pod's status last changed, in Unix time.
	EndedAt int64
	// Excess is as for a Claim.
	Excess string
}

// Step describes a pod whose job is to make a Kubernetes object.
type Step struct {
	// Driver tells a KFP v2 CreatePVC driver from an Argo resource step.
	Driver bool
	// TaskHidden is set for a driver that gets its task from KFP's API, so that only a claim's name shows what it was asked.
	TaskHidden bool
	// Applies is set for a resource step that applies its manifest, and so accepts a claim that exists.
	Applies bool
	// RandomName is set when a driver names the claim with a fresh UUID.
	RandomName bool
	// NameParameter and SuffixParameter are the pipeline parameters, if any, that a driver takes its pvc_name and pvc_name_suffix from.
	NameParameter, SuffixParameter string
	// Cacheable is set when a later run of a driver could be answered from KFP's v2 cache.
	Cacheable bool
	// Template is the Argo template's name, where known.
	Template string
	// Attempt is set when the step set out to create a claim and has not failed.
	Attempt *Attempt
}

// Attempt is the trace that a step leaves of creating a claim.
type Attempt struct {
	// Name is the claim's name. Where the name is random, it is
	// empty, and only GenerateName, or the Suffix after a UUID, is known.
	Name         string
	GenerateName string
	Suffix       string
	// Ended is zero while the step runs.
	Started, Ended time.Time
}

// Workflow holds what the rules need of an Argo Workflow.
type Workflow struct {
	Identity
	// RunID and RunName are what KFP shows of the run.
	RunID, RunName    string
	Policy, OnFailure Setting
	Retention         Retention
	// Names are the words in an unfinished Workflow's spec, and in its steps' outputs, that could be a claim's name.
	Names Words
	// Unread says why some of those may be missing. Such a Workflow may want any claim of its namespace.
	Unread string
	// LeftBehind are the objects that its steps have made, and that will outlive it unwatched.
	LeftBehind []LeftBehind
	// Owned are the unwatched objects that it owns. They outlast its finish, but not its deletion.
	Owned []LeftBehind
	// UUIDs are the random ones that it was given, if it has a step whose task is hidden. OtherPlaceholder stands for all.
	UUIDs []string
	// Continues names the earlier runs that an unfinished Workflow is a retry of.
	Continues []string
	// Parent is the Workflow that owns this one, if any.
	Parent types.UID
	// ExecutorAccount is its executor.serviceAccountName.
	ExecutorAccount string
	// Templates are the claims that its resource templates describe.
	Templates []Template
	// Marks record the policies of its steps that have mounted claims, and so outlast those steps' pods.
	Marks []Mark
	// Given says, for each parameter of a KFP v2 pipeline, whether its value is other than empty.
	Given map[string]bool
	// Memoized is true for each template that has Argo's memoize or is called by one that has.
	Memoized map[string]bool
	// Inherited holds, by template, a policy that spares claims and is set on a steps or DAG template that leads to it.
	Inherited map[string]Setting
	// Partial is set when some of its templates could not be read, or Argo has not stored them yet. Memoized then lists all the others.
	Partial bool
	// HasCachedSteps is set when KFP's v1 cache will see any of its pods.
	HasCachedSteps bool
	// Excess is as for a Claim.
	Excess string
	// NameGenerated is set when no other run will have the same name.
	NameGenerated bool
	Finished      bool
	Succeeded     bool
	// FinishedAt is in Unix time. A retry in place changes it.
	FinishedAt int64
	// Stays is set if no TTL or owner will delete it, now that it has finished or once it has succeeded.
	Stays bool
	// Terminating is set from when its deletion begins. Once it is Gone as well, these facts are its last state.
	Terminating, Gone bool
	// Orphaned is set if that deletion was with --cascade=orphan.
	Orphaned bool
}

// Failed reports whether the run has finished or been deleted, without succeeding.
func (w *Workflow) Failed() bool { return (w.Finished || w.Terminating) && !w.Succeeded }

// Mark says that a step mounted a claim, and had a policy that spares it.
type Mark struct {
	// Claim is a name, with OtherPlaceholder for any part that is unknown.
	Claim  string
	Policy Setting
}

// LeftBehind says that a step has named a claim in an object of a kind that we do not watch, and that the run has not deleted.
type LeftBehind struct {
	// Claim is a name, with OtherPlaceholder for any part that is unknown.
	Claim string
	// Object is as in `VirtualMachine "desktop"`.
	Object string
}

// Mentions lists the claims that the Workflow bears on although it may neither own nor mount them, as LookupKeys would find them.
func (w *Workflow) Mentions() []string {
	names := w.Names.List()
	if w.Unread != "" {
		names = append(names, OtherPlaceholder)
	}
	for _, mark := range w.Marks {
		// A mark with an unknown part counts only for the run's own claims.
		if !strings.Contains(mark.Claim, OtherPlaceholder) {
			names = append(names, mark.Claim)
		}
	}
	return names
}

func (w *Workflow) live() bool { return w != nil && !w.Terminating }

// Placeholders in the claim name of a Template.
const (
	WorkflowNamePlaceholder = "{{workflow.name}}"
	WorkflowUIDPlaceholder  = "{{workflow.uid}}"
	// OtherPlaceholder stands for any other expression. By itself it is a name
	// that is not known: any claim in a list of claims, or any template.
	OtherPlaceholder = "*"
)

// Template is an unresolved Argo resource template that describes a claim.
type Template struct {
	Name  string
	Claim Claim
	// PodPolicy is the policy that the step's pod will carry.
	PodPolicy Setting
	// Retention is what the step's pod will carry.
	Retention Retention
	// Applies is as for a Step.
	Applies bool
	// CacheEnabled is set when KFP's v1 cache will see the step's pod.
	CacheEnabled bool
}
