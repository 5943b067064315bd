package ownerref

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Expire is the change that holds an unowned claim and sets its deadline, a length of time such as "14d" after u.Now.
// It reviews the claim as if that were done. If anything would save it, the change has no Expires, and says what.
func Expire(u Usage, in string) Change {
	// Admission stops at the first reason to spare a claim, so a cache may name any claim that it spared.
	if u.Claim.RefusalStands() && u.Claim.Reason != WorkflowGone {
		return Change{Release: u.Claim.Reason}
	}
	u.Claim.Reason, u.Claim.Expires = Expiring, time.Time{}
	u.Claim.Owners, u.Claim.Terms = []metav1.OwnerReference{Hold(u.Namespace.Identity)}, &Terms{In: in}
	terms := u.Terms()
	asked, err := ParseDuration(in)
	switch saved := Review(u); {
	case saved.Needed():
		return saved
	case err != nil, terms.Retention(u.Claim).Problem() != "":
		return Change{Release: InvalidPolicy}
	}
	// What its author wrote on the claim is not cut short.
	own, _ := u.Claim.Retention.After(false)
	return Change{Terms: &terms, Expires: u.Now.Add(max(asked, own, shortestCountdown))}
}

// ExpiredByHand reports whether the claim got its hold from Expire, and not from keep-for.
func (c Claim) ExpiredByHand() bool { return c.Terms != nil && c.Terms.In != "" }
