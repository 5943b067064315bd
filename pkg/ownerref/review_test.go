package ownerref

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var other, mounter = Identity{Name: "other", UID: "uid-other"}, Identity{Name: "pod", UID: "uid-pod"}

// usage is a claim that one running Workflow owns, and that one bare pod mounts.
func usage() Usage {
	return Usage{
		Claim:     Claim{Reason: Tethered, Creator: run, Owners: []metav1.OwnerReference{Reference(run, false)}},
		Pods:      []Pod{{Identity: mounter}},
		Workflows: map[types.UID]*Workflow{run.UID: {Identity: run, NameGenerated: true}, other.UID: {Identity: other}},
	}
}

func TestReview(t *testing.T) {
	finish := func(u *Usage) { u.Workflows[run.UID].Finished = true }
	share := func(u *Usage) { u.Pods[0].Workflow = other }
	audit := func(u *Usage) { u.Claim.Reason, u.Claim.Owners = Audit, nil }
	keepFailed := func(u *Usage) { u.Pods, u.Namespace.OnFailure = nil, set("keep") }
	onlyHeld := func(u *Usage) { u.Pods, u.Claim.Owners = nil, []metav1.OwnerReference{Hold(Identity{Name: "team"})} }
	prefill := func(u *Usage) { finish(u); u.Pods, u.Claim.Prefilled, u.Workflows[run.UID].Succeeded = nil, true, true }
	keptClone := Claim{Creator: run, Reason: Kept}.AsClone()
	outlived := Verdict{Release: OutlivedRun, Pod: mounter}
	for name, row := range map[string]struct {
		change func(*Usage)
		want   Verdict
	}{
		"run is running":            {func(*Usage) {}, Verdict{}},
		"run has finished":          {finish, outlived},
		"run is gone":               {func(u *Usage) { delete(u.Workflows, run.UID) }, outlived},
		"so has the pod":            {func(u *Usage) { finish(u); u.Pods[0].Finished = true }, Verdict{}},
		"the run's own pod lingers": {func(u *Usage) { delete(u.Workflows, run.UID); u.Pods[0].Workflow = run }, Verdict{}},
		"keep on the claim":         {func(u *Usage) { u.Claim.Policy = set(" Keep") }, Verdict{Release: Kept}},
		"keep, and no reason":       {func(u *Usage) { u.Claim.Policy, u.Claim.Reason = set("keep"), "" }, Verdict{Release: Kept}},
		"keep by its name":          {func(u *Usage) { u.Claim.Name = "model-keep" }, Verdict{Release: Kept}},
		"keep on the pod":           {func(u *Usage) { u.Pods[0].Policy = set("keep") }, Verdict{Release: Kept}},
		"keep on the Namespace":     {func(u *Usage) { u.Namespace.Policy = set("keep") }, Verdict{Release: Kept}},
		"keep on a step now gone":   {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Marks = "data", []Mark{{"data", set("keep")}} }, Verdict{Release: Kept}},
		"keep beats a typo":         {func(u *Usage) { u.Claim.Policy, u.Workflows[run.UID].Policy = set("kepp"), set("keep") }, Verdict{Release: Kept}},
		"keep on an audited run":    {func(u *Usage) { audit(u); u.Workflows[run.UID].Policy = set("keep") }, Verdict{Release: Kept}},
		"an audited run finishes":   {func(u *Usage) { audit(u); finish(u) }, Verdict{}},
		"tether":                    {func(u *Usage) { u.Claim.Policy = set("tether") }, Verdict{}},
		"a mistyped value":          {func(u *Usage) { u.Workflows[run.UID].Policy = set("kepp") }, Verdict{Release: InvalidPolicy, Invalid: policyKey.warning(set("kepp"))}},
		"a mistyped key":            {func(u *Usage) { u.Claim.Policy = Setting{Set: true, Problem: "polcy"} }, Verdict{Release: InvalidPolicy, Invalid: "polcy"}},
		"a service without pods":    {func(u *Usage) { u.Consumers = []Consumer{{Kind: "Deployment"}} }, Verdict{Release: UsedByService, Consumer: &Consumer{Kind: "Deployment"}}},
		"a service's pod is going":  {func(u *Usage) { finish(u); u.Pods[0].Service, u.Pods[0].Terminating = true, true }, Verdict{}},
		"a queued run names it":     {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Names = "data", "data" }, Verdict{Add: []Identity{other}}},
		"it names only part":        {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Names = "data-2", "data" }, Verdict{}},
		"a Job during the run":      {func(u *Usage) { u.Consumers = []Consumer{{Task: true}} }, Verdict{}},
		"a Job after the run":       {func(u *Usage) { finish(u); u.Pods, u.Consumers = nil, []Consumer{{Task: true}} }, Verdict{Release: OutlivedRun, Consumer: &Consumer{Task: true}}},
		"the run's own clone":       {func(u *Usage) { finish(u); u.Pods, u.Consumers = nil, []Consumer{u.Claim.AsClone()} }, Verdict{}},
		"a clone that is kept":      {func(u *Usage) { finish(u); u.Pods, u.Consumers = nil, []Consumer{keptClone} }, Verdict{Release: OutlivedRun, Consumer: &keptClone}},
		"a pod of the run's job": {func(u *Usage) {
			finish(u)
			u.Consumers = []Consumer{{Identity: other, Task: true, Runs: []types.UID{run.UID}}}
			u.Pods[0].Controller = &Consumer{Identity: other}
		}, Verdict{}},
		"prefilled, never mounted":   {prefill, Verdict{Release: RunResult}},
		"prefilled, once mounted":    {func(u *Usage) { prefill(u); u.WasMounted = true }, Verdict{}},
		"prefilled, and tether":      {func(u *Usage) { prefill(u); u.Claim.Policy = set("tether") }, Verdict{}},
		"prefilled, by a failed run": {func(u *Usage) { prefill(u); u.Workflows[run.UID].Succeeded = false }, Verdict{}},
		"a 251st owner":              {func(u *Usage) { share(u); u.Claim.Owners = slices.Repeat(u.Claim.Owners, 250) }, Verdict{Release: WidelyShared}},
		"another run mounts it":      {func(u *Usage) { finish(u); share(u) }, Verdict{Add: []Identity{other}}},
		"that run says keep":         {func(u *Usage) { share(u); u.Workflows[other.UID].Policy = set("keep") }, Verdict{Release: Kept}},
		"that run is terminating":    {func(u *Usage) { share(u); u.Workflows[other.UID].Terminating = true }, Verdict{}},
		"that run was removed":       {func(u *Usage) { share(u); u.Claim.CoOwners = []types.UID{other.UID} }, Verdict{}},
		"and outlives the rest":      {func(u *Usage) { finish(u); share(u); u.Claim.CoOwners = []types.UID{other.UID} }, outlived},
		"a deleted co-owner's pod": {func(u *Usage) {
			finish(u)
			share(u)
			u.Claim.CoOwners, u.Workflows[other.UID] = []types.UID{other.UID}, nil
		}, Verdict{}},
		"a finished service pod":      {func(u *Usage) { u.Pods[0].Service, u.Pods[0].Finished = true, true }, Verdict{Release: UsedByService, Pod: mounter}},
		"failed":                      {func(u *Usage) { finish(u); u.Pods, u.Namespace.OnFailure = nil, set(" Collect") }, Verdict{}},
		"failed, on-failure mistyped": {func(u *Usage) { finish(u); u.Pods, u.Namespace.OnFailure = nil, set("kepp") }, Verdict{Release: FailedRun}},
		"succeeded, under on-failure": {func(u *Usage) { finish(u); keepFailed(u); u.Workflows[run.UID].Succeeded = true }, Verdict{}},
		"deleted while it ran":        {func(u *Usage) { keepFailed(u); u.Workflows[run.UID].Terminating = true }, Verdict{Release: FailedRun}},
		"a failure is on record":      {func(u *Usage) { keepFailed(u); onlyHeld(u); u.Ended = []EndedRun{{run.UID, true}} }, Verdict{Release: FailedRun}},
		"a person removed its run":    {onlyHeld, Verdict{Release: Disowned}},
		"a cache shows a deleted run": {func(u *Usage) { onlyHeld(u); u.Ended = []EndedRun{{UID: run.UID}} }, Verdict{}},
		"its run was orphaned": {func(u *Usage) {
			u.Pods, u.Workflows[run.UID] = nil, &Workflow{Identity: run, Terminating: true, Orphaned: true}
		}, Verdict{Release: Disowned}},
		"a deleted run said keep": {func(u *Usage) {
			u.Ended, u.Workflows[other.UID].Policy = []EndedRun{{UID: other.UID}}, set("keep")
		}, Verdict{Release: Kept}},
		"the author's own reference": {func(u *Usage) { finish(u); u.Claim.Reason = AlreadyOwned }, Verdict{}},
		"a controller reference":     {func(u *Usage) { finish(u); u.Claim.Owners[0].Controller = new(true) }, Verdict{}},
		"another group's Workflow":   {func(u *Usage) { finish(u); u.Claim.Owners[0].APIVersion = "argoproj.io.example/v1" }, Verdict{}},
		"claim is terminating":       {func(u *Usage) { finish(u); u.Claim.Terminating = true }, Verdict{}},
	} {
		t.Run(name, func(t *testing.T) {
			u := usage()
			row.change(&u)
			if diff := cmp.Diff(row.want, Review(u)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
