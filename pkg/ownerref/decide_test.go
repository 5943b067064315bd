package ownerref

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var run = Identity{Name: "train-x7k2p", UID: "uid-run"}

func set(value string) Setting { return Setting{Value: value, Set: true} }

// creation is tethered as it stands.
func creation() Creation {
	return Creation{
		Namespace: Namespace{Label: set("enforce")},
		Claim:     Claim{Identity: Identity{Name: run.Name + "-data"}},
		Caller:    PodToken,
		Pod:       &Pod{Workflow: run, Step: &Step{Template: "create"}},
		Workflow:  &Workflow{Identity: run, NameGenerated: true},
	}
}

func TestSeveralRowsMatch_TheFirstDecides(t *testing.T) {
	c := creation()
	// Each step makes an earlier row match as well.
	for _, step := range []struct {
		change func()
		want   Reason
	}{
		{func() {}, Tethered},
		{func() { c.Namespace.Label = set(" AUDIT ") }, Audit},
		{func() { c.Pod.Step.Cacheable = true }, CacheableStep},
		{func() { c.Claim.Name = "data" }, SharedName},
		{func() { c.Pod.Step = nil }, NotAVolumeStep},
		{func() { c.Claim.Static = true }, StaticVolume},
		{func() { c.Pod.Policy = set("") }, InvalidPolicy},
		{func() { c.Workflow.Policy = set("keep") }, Kept},
		{func() { c.Claim.Owners = []metav1.OwnerReference{{Kind: "ConfigMap"}} }, AlreadyOwned},
		{func() { c.Workflow.UID = "a-namesake" }, WorkflowGone},
		{func() { c.Workflow = nil }, WorkflowGone},
		{func() { c.Incomplete = true }, LookupFailed},
		{func() { c.Namespace = Namespace{} }, LookupFailed},
		{func() { c.Caller, c.Pod = UnboundToken, nil }, NoPodIdentity},
		{func() { c.Incomplete = false }, Untouched},
	} {
		step.change()
		if got := Decide(c).Reason; got != step.want {
			t.Fatalf("got %q, want %q", got, step.want)
		}
	}
}

func TestClaimHasOurReferenceAlready_ItIsJudgedAfresh(t *testing.T) {
	c := creation()
	c.Claim.Owners = []metav1.OwnerReference{Reference(run, true)}
	if got := Decide(c).Reason; got != AlreadyOwned {
		t.Errorf("an author's own reference: %q", got)
	}
	c.Claim.Reason = Tethered
	if got := Decide(c).Reason; got != Tethered {
		t.Errorf("a second pass: %q", got)
	}
	c.Claim.Policy = set("keep")
	if got := Decide(c).Reason; got != Kept {
		t.Errorf("a second pass, after keep was added: %q", got)
	}
}

func TestWorkflowIsNamedByHand_OnlyItsOwnTemplateMakesANamePerRun(t *testing.T) {
	template := func(name, claim string) Template {
		return Template{Name: name, Claim: Claim{Identity: Identity{Name: claim}}}
	}
	built, literal := template("create", "{{workflow.name}}-*"), template("other", "train-data")
	for name, row := range map[string]struct {
		step      string
		templates []Template
		want      Reason
	}{
		"built from the name":     {"create", []Template{built, literal}, Tethered},
		"another step builds one": {"other", []Template{built, literal}, SharedName},
		"step unknown, ambiguous": {"", []Template{built, literal}, SharedName},
		"step unknown, clear":     {"", []Template{built, template("other", "datasets")}, Tethered},
		"namesake templates":      {"create", []Template{built, template("create", "*")}, SharedName},
		"template not stored yet": {"create", nil, SharedName},
	} {
		c := creation()
		c.Claim.Name, c.Pod.Step.Template = "train-data", row.step
		c.Workflow = &Workflow{Identity: Identity{Name: "train", UID: run.UID}, Templates: row.templates}
		if got := Decide(c).Reason; got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestGeneratedFrom(t *testing.T) {
	long := strings.Repeat("a", 70)
	for _, row := range []struct {
		name, prefix string
		want         bool
	}{{"train-x7k2p", "train-", true}, {"train", "train-", false}, {"train-v2", "train-", false}, {"train-model", "train-", false}, {"x7k2p", "", false}, {long[:58] + "x7k2p", long, true}} {
		if got := GeneratedFrom(row.name, row.prefix); got != row.want {
			t.Errorf("GeneratedFrom(%q, %q) = %t", row.name, row.prefix, got)
		}
	}
}

func TestNeedsCacheOff(t *testing.T) {
	for name, row := range map[string]struct {
		change func(*Namespace, *Workflow, *Template)
		want   bool
	}{
		"generated Workflow":  {func(*Namespace, *Workflow, *Template) {}, true},
		"hand-named Workflow": {func(_ *Namespace, w *Workflow, _ *Template) { w.Name = "train" }, true},
		"named by UID":        {func(_ *Namespace, _ *Workflow, t *Template) { t.Claim.Name = "d-{{workflow.uid}}" }, true},
		"named by run id":     {func(_ *Namespace, w *Workflow, t *Template) { w.RunID, t.Claim.Name = "1234", "d-1234" }, true},
		"generateName":        {func(_ *Namespace, _ *Workflow, t *Template) { t.Claim.Name, t.Claim.GenerateName = "", "d-" }, true},
		"named by parameter":  {func(_ *Namespace, _ *Workflow, t *Template) { t.Claim.Name = "*" }, false},
		"literal name":        {func(_ *Namespace, w *Workflow, t *Template) { w.Name, t.Claim.Name = "train", "train-data" }, false},
		"caching is off":      {func(_ *Namespace, _ *Workflow, t *Template) { t.CacheEnabled = false }, false},
		"keep on the pod":     {func(_ *Namespace, _ *Workflow, t *Template) { t.PodPolicy = set("keep") }, false},
		"audit":               {func(n *Namespace, _ *Workflow, _ *Template) { n.Label = set("audit") }, false},
	} {
		ns, wf := Namespace{Label: set("enforce")}, Workflow{}
		template := Template{Name: "create", CacheEnabled: true, Claim: Claim{Identity: Identity{Name: "{{workflow.name}}-data"}}}
		row.change(&ns, &wf, &template)
		if got := NeedsCacheOff(ns, wf, template); got != row.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
