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
	outlived := Change{Release: OutlivedRun, Pod: mounter}
	for name, row := range map[string]struct {
		change func(*Usage)
		want   Change
	}{
		"run is running":            {func(*Usage) {}, Change{}},
		"run has finished":          {finish, outlived},
		"run is gone":               {func(u *Usage) { delete(u.Workflows, run.UID) }, outlived},
		"so has the pod":            {func(u *Usage) { finish(u); u.Pods[0].Finished = true }, Change{}},
		"the run's own pod lingers": {func(u *Usage) { delete(u.Workflows, run.UID); u.Pods[0].Workflow = run }, Change{}},
		"keep on the claim":         {func(u *Usage) { u.Claim.Policy = set(" Keep") }, Change{Release: Kept}},
		"keep, and no reason":       {func(u *Usage) { u.Claim.Policy, u.Claim.Reason = set("keep"), "" }, Change{Release: Kept}},
		"keep by its name":          {func(u *Usage) { u.Claim.Name = "model-keep" }, Change{Release: Kept}},
		"keep on the pod":           {func(u *Usage) { u.Pods[0].Policy = set("keep") }, Change{Release: Kept}},
		"keep on the Namespace":     {func(u *Usage) { u.Namespace.Policy = set("keep") }, Change{Release: Kept}},
		"keep on a step now gone":   {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Marks = "data", []Mark{{"data", set("keep")}} }, Change{Release: Kept}},
		"keep beats a typo":         {func(u *Usage) { u.Claim.Policy, u.Workflows[run.UID].Policy = set("kepp"), set("keep") }, Change{Release: Kept}},
		"keep on an audited run":    {func(u *Usage) { audit(u); u.Workflows[run.UID].Policy = set("keep") }, Change{Release: Kept}},
		"an audited run finishes":   {func(u *Usage) { audit(u); finish(u) }, Change{}},
		"tether":                    {func(u *Usage) { u.Claim.Policy = set("tether") }, Change{}},
		"a mistyped value":          {func(u *Usage) { u.Workflows[run.UID].Policy = set("kepp") }, Change{Release: InvalidPolicy, Invalid: policyKey.warning(set("kepp"))}},
		"a mistyped key":            {func(u *Usage) { u.Claim.Policy = Setting{Set: true, Problem: "polcy"} }, Change{Release: InvalidPolicy, Invalid: "polcy"}},
		"a service without pods":    {func(u *Usage) { u.Consumers = []Consumer{{Kind: "Deployment"}} }, Change{Release: UsedByService, Consumer: &Consumer{Kind: "Deployment"}}},
		"a service's pod is going":  {func(u *Usage) { finish(u); u.Pods[0].Service, u.Pods[0].Terminating = true, true }, Change{}},
		"a queued run names it":     {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Names = "data", []string{"data"} }, Change{Add: []Identity{other}}},
		"it names only part":        {func(u *Usage) { u.Claim.Name, u.Workflows[other.UID].Names = "data-2", []string{"data"} }, Change{}},
		"a Job during the run":      {func(u *Usage) { u.Consumers = []Consumer{{Task: true}} }, Change{}},
		"a Job after the run":       {func(u *Usage) { finish(u); u.Pods, u.Consumers = nil, []Consumer{{Task: true}} }, Change{Release: OutlivedRun, Consumer: &Consumer{Task: true}}},
		"the run's own clone":       {func(u *Usage) { finish(u); u.Pods, u.Consumers = nil, []Consumer{Claim{Creator: run}.AsClone()} }, Change{}},
		"a 251st owner":             {func(u *Usage) { share(u); u.Claim.Owners = slices.Repeat(u.Claim.Owners, 250) }, Change{Release: WidelyShared}},
		"another run mounts it":     {func(u *Usage) { finish(u); share(u) }, Change{Add: []Identity{other}}},
		"that run says keep":        {func(u *Usage) { share(u); u.Workflows[other.UID].Policy = set("keep") }, Change{Release: Kept}},
		"that run is terminating":   {func(u *Usage) { share(u); u.Workflows[other.UID].Terminating = true }, Change{}},
		"that run was removed":      {func(u *Usage) { share(u); u.Claim.CoOwners = []types.UID{other.UID} }, Change{}},
		"and outlives the rest":     {func(u *Usage) { finish(u); share(u); u.Claim.CoOwners = []types.UID{other.UID} }, outlived},
		"a deleted co-owner's pod": {func(u *Usage) {
			finish(u)
			share(u)
			u.Claim.CoOwners, u.Workflows[other.UID] = []types.UID{other.UID}, nil
		}, Change{}},
		"a finished service pod":      {func(u *Usage) { u.Pods[0].Service, u.Pods[0].Finished = true, true }, Change{Release: UsedByService, Pod: mounter}},
		"failed":                      {func(u *Usage) { u.Workflows[run.UID].Failed, u.Namespace.OnFailure = true, set(" Collect") }, Change{}},
		"failed, on-failure mistyped": {func(u *Usage) { u.Workflows[run.UID].Failed, u.Namespace.OnFailure = true, set("kepp") }, Change{Release: FailedRun}},
		"the author's own reference":  {func(u *Usage) { finish(u); u.Claim.Reason = AlreadyOwned }, Change{}},
		"a controller reference":      {func(u *Usage) { finish(u); u.Claim.Owners[0].Controller = new(true) }, Change{}},
		"another group's Workflow":    {func(u *Usage) { finish(u); u.Claim.Owners[0].APIVersion = "argoproj.io.example/v1" }, Change{}},
		"claim is terminating":        {func(u *Usage) { finish(u); u.Claim.Terminating = true }, Change{}},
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
