package mutate

import (
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// What the API server adds for a pod-bound token; from k8s.io/apiserver/pkg/authentication/serviceaccount.
const (
	podNameKey = "authentication.kubernetes.io/pod-name"
	podUIDKey  = "authentication.kubernetes.io/pod-uid"
)

// identify says what kind of caller user is in namespace, and which pod its token names.
func identify(user authenticationv1.UserInfo, namespace string) (ownerref.Caller, ownerref.Identity) {
	if !strings.HasPrefix(user.Username, "system:serviceaccount:"+namespace+":") {
		return ownerref.Outsider, ownerref.Identity{}
	}
	names, uids := user.Extra[podNameKey], user.Extra[podUIDKey]
	if len(names) != 1 || len(uids) != 1 || names[0] == "" || uids[0] == "" {
		return ownerref.UnboundToken, ownerref.Identity{}
	}
	return ownerref.PodToken, ownerref.Identity{Name: names[0], UID: types.UID(uids[0])}
}
