package ownerref

// NeedsCacheOff reports whether KFP's v1 cache must skip a template of a
// Workflow that is being created. That cache would hand a later run the name
// of a claim that went with an earlier one, and the later run would hang.
func NeedsCacheOff(ns Namespace, wf Workflow, t Template) bool {
	if !t.CacheEnabled {
		return false
	}
	// The API server assigns these after admission. No claim name can hold the stand-ins by chance.
	wf.UID = "<uid>"
	if wf.Name == "" {
		wf.Name, wf.NameGenerated = "<name>", true
	}
	wf.Templates = []Template{t}
	claim := t.Claim
	claim.Name = wf.Resolve(claim.Name)
	pod := Pod{Workflow: wf.Identity, Policy: t.PodPolicy, Step: &Step{Template: t.Name}}
	return Decide(Creation{Namespace: ns, Claim: claim, Caller: PodToken, Pod: &pod, Workflow: &wf}).Reason == Tethered
}
