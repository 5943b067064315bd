package bench

import (
	"net/http"
	"regexp"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var (
	collectionPath = regexp.MustCompile(`^/(api|apis/[^/]+)/[^/]+/(namespaces/[^/]+/)?[^/]+$`)
	claimPath      = regexp.MustCompile(`/persistentvolumeclaims/`)
	eventPath      = regexp.MustCompile(`/events(/|$)`)
)

// trafficPerClaim shares out all that the replicas asked of the API server, apart from their watches.
// A write is one to a claim or an Event. The others, such as to the Lease, depend on time and not on claims.
func trafficPerClaim(exchanges []sandbox.Exchange, claims int) map[string]float64 {
	var lists, bytesRead, attempts, stored, otherWrites float64
	for _, exchange := range exchanges {
		path := exchange.URL.Path
		switch {
		case exchange.URL.Query().Has("watch"):
		case exchange.Method == http.MethodGet:
			bytesRead += float64(exchange.Bytes)
			if collectionPath.MatchString(path) {
				lists++
			}
		case claimPath.MatchString(path), eventPath.MatchString(path):
			attempts++
			if exchange.Status < http.StatusMultipleChoices {
				stored++
			}
		default:
			otherWrites++
		}
	}
	n := float64(claims)
	return map[string]float64{
		"lists/claim": lists / n, "read-KiB/claim": bytesRead / 1024 / n,
		"stored-writes/claim": stored / n, "tried-writes/claim": attempts / n, "other-writes/claim": otherWrites / n,
	}
}
