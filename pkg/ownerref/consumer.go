package ownerref

import (
	"strings"
)

// Consumer is an object, other than a pod, that names claims. It wants them even while it has no pods.
type Consumer struct {
	Identity
	Kind string
	// Claims are as LookupKeys gives them: names or, ending in a dash, what the claims of a StatefulSet have before their ordinal.
	Claims []string
}

// LookupKeys are the entries of a Consumer's Claims that would mean this claim.
func (c Claim) LookupKeys() []string {
	if stem := strings.TrimRight(c.Name, "0123456789"); stem != c.Name && strings.HasSuffix(stem, "-") {
		return []string{c.Name, stem}
	}
	return []string{c.Name}
}

// Service names a long-running service that wants the claim, as "Deployment web" or "pod web-0". It is empty if none does.
func (u Usage) Service() string {
	if len(u.Consumers) > 0 {
		return u.Consumers[0].Kind + " " + u.Consumers[0].Name
	}
	if pod := u.servicePod(); pod.Known() {
		return "pod " + pod.Name
	}
	return ""
}

func (u Usage) servicePod() Identity {
	for _, pod := range u.Pods {
		if pod.Service {
			return pod.Identity
		}
	}
	return Identity{}
}
