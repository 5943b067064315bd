// Package ownerref decides who owns a new PersistentVolumeClaim, and who wants it later.
//
// Every rule is a pure function of a few facts about a claim, its namespace,
// pods and Argo Workflows. The webhook, the controller and the kubectl plugin
// gather those facts and apply the answer; none of them restates a rule.
package ownerref
