// Package expire works out, for a person to confirm, which unowned claims can be given a deadline.
package expire

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pvc-tether/pvc-tether/internal/lifetime"
	"github.com/pvc-tether/pvc-tether/internal/plugin/claimlist"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/plugin/inventory"
	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

const (
	markAsScratch = "annotate it " + ownerref.PolicyAnnotation + "=" + ownerref.Tether + " and expire it again."
	deleteByHand  = " Turn that step's caching off for good, and then delete it with kubectl delete pvc."
)

// Plan is what would be done with one claim.
type Plan struct {
	// Claim is as it would be left.
	lifetime.Claim
	// Refusal says why nothing would be, and what to do. It is empty if the claim can be expired.
	Refusal string
}

// IsCandidate reports whether --all takes a claim or, if reasons are given, whether --reason does.
func IsCandidate(it *inventory.Item, reasons []string) bool {
	looksLeaked := it.State == lifetime.LikelyLeaked
	if len(reasons) == 0 {
		return looksLeaked && !it.WasSpared()
	}
	return slices.Contains(reasons, string(it.Reason)) && (looksLeaked || it.State == lifetime.Released)
}

// Make plans a deadline that is a length of time, such as "14d", after now.
func Make(it *inventory.Item, memos Memos, in string, by lifetime.Signature, now time.Time) Plan {
	switch obstacle := it.Obstacle(); {
	case it.State.Doomed():
		return Plan{Refusal: fmt.Sprintf("It is %s already. To set when it goes, use kubectl tether keep --for.", it.State)}
	case obstacle != "":
		return Plan{Refusal: obstacle}
	}
	facts := it.Facts
	// Its name has shown what admission could not, so it is judged as one that admission never saw.
	if it.State == lifetime.LikelyLeaked && it.WasSpared() {
		facts.Claim.Reason = ownerref.Untouched
	}
	by.Before = &lifetime.Before{Reason: it.Claim.Reason, Expires: it.Expires}
	expired, verdict := lifetime.Expire(facts, in, by, now)
	memo := memos[it.Claim.Name]
	switch {
	case it.Claim.HasKeepName():
		return Plan{Refusal: "kept: Its name ends in -keep, which cannot be undone. Only deleting it by hand gets rid of it."}
	case it.Claim.KeepMark != "":
		return Plan{Refusal: "kept: It has " + it.Claim.KeepMark + ". If it is no longer needed, remove that first."}
	case verdict.Release == ownerref.InvalidPolicy && it.Reason == ownerref.EndUnseen:
		return Plan{Refusal: "A length of time that applies to it is mistyped, and may have meant for ever: " + display.Sentence(verdict.Invalid) + ". Mend that, or delete the claim by hand."}
	case verdict.Release != "":
		return Plan{Refusal: refusal(verdict)}
	case it.State == lifetime.Kept:
		return Plan{Refusal: refusal(ownerref.Verdict{Release: ownerref.Kept})}
	case it.Reason == ownerref.CacheableStep:
		return Plan{Refusal: refusal(ownerref.Verdict{Release: it.Reason})}
	case memo != "":
		return Plan{Refusal: fmt.Sprintf("Argo's memoize cache names it, so a later run would hang without it. Remove the entry %s, and expire it again.", memo)}
	case len(verdict.Add) > 0:
		return Plan{Refusal: wantedBy("Workflow " + verdict.Add[0].Name)}
	case it.Run != nil, it.Namesake != nil:
		return Plan{Refusal: refusal(ownerref.Verdict{Release: ownerref.Disowned})}
	default:
		return Plan{Claim: expired}
	}
}

// AsListed holds a plan to what the people who saw the claim's row agreed to.
func (p Plan) AsListed(it *inventory.Item, row claimlist.Row) Plan {
	const mayMeanKeep = `Its row has %.80q under %s, which is not true of the claim and may mean "keep". If it does not, clear that cell.`
	showsItsProtection := strings.EqualFold(row.Protection, display.Cell(it.Protection))
	switch {
	case row.UID != "" && row.UID != it.Claim.UID:
		return Plan{Refusal: "It has been made anew since the file was written: its UID is not the one in its row."}
	case p.Refusal != "":
		return p
	case !showsItsProtection && it.Protection != "":
		return Plan{Refusal: "It is " + it.Protection + ", which its row does not show. If it is not needed, give its name as an argument."}
	case !showsItsProtection:
		return Plan{Refusal: fmt.Sprintf(mayMeanKeep, row.Protection, "protection")}
	case row.Kept && it.State != lifetime.Kept:
		return Plan{Refusal: fmt.Sprintf(mayMeanKeep, "kept", "state or reason")}
	case row.Retain && !it.Retain:
		return Plan{Refusal: fmt.Sprintf(mayMeanKeep, "true", "retain")}
	case row.StorageClass != "" && row.StorageClass != it.StorageClass:
		return Plan{Refusal: fmt.Sprintf(mayMeanKeep, row.StorageClass, "storageClass")}
	case row.Expires.After(p.Expires):
		p.Expires = row.Expires
	}
	return p
}

func wantedBy(user string) string {
	return fmt.Sprintf("It is wanted by %s. Expire it once that has gone, or no longer names it.", user)
}

func refusal(verdict ownerref.Verdict) string {
	because := fmt.Sprintf("%s: %s", verdict.Release, verdict.Release.Describe().Sentence)
	switch {
	case verdict.By() != "":
		return wantedBy(verdict.By())
	case verdict.Release == ownerref.Disowned, verdict.Release == ownerref.FailedRun:
		return "Its run still exists. Tie it to that run with kubectl tether adopt, or expire it once the run has been deleted."
	case verdict.Release == ownerref.CacheableStep:
		return because + deleteByHand
	case verdict.Release == ownerref.Kept:
		return because + " If it is no longer needed, remove any such mark that is not on the claim, and run kubectl tether keep --for TIME --shorten."
	case verdict.Release == ownerref.InvalidPolicy:
		return because + " Mend what kubectl tether explain names. If it did not mean keep, " + markAsScratch
	case verdict.Release.Overrulable():
		return because + " A cache may name it too. If it is not needed and no cached step made it, " + markAsScratch
	default:
		return because
	}
}
