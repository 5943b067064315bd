package mutate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// What the API server adds for a pod-bound token; from k8s.io/apiserver/pkg/authentication/serviceaccount.
const (
	podNameKey = "authentication.kubernetes.io/pod-name"
	podUIDKey  = "authentication.kubernetes.io/pod-uid"
)

// identify says what kind of caller user is in namespace, and which pod its token names.
func identify(user authenticationv1.UserInfo, namespace string) (ownerref.Caller, ownerref.Identity) {
	if !strings.HasPrefix(user.Username, accountPrefix(namespace)) {
		return ownerref.Outsider, ownerref.Identity{}
	}
	names, uids := user.Extra[podNameKey], user.Extra[podUIDKey]
	if len(names) != 1 || len(uids) != 1 || names[0] == "" || uids[0] == "" {
		return ownerref.UnboundToken, ownerref.Identity{}
	}
	return ownerref.PodToken, ownerref.Identity{Name: names[0], UID: types.UID(uids[0])}
}

func accountPrefix(namespace string) string { return "system:serviceaccount:" + namespace + ":" }

// gather reads as far as it can. The error is the cause of an incomplete result.
func gather(ctx context.Context, reader Reader, req admission.Request, claim ownerref.Claim) (ownerref.Creation, error) {
	caller, podID := identify(req.UserInfo, req.Namespace)
	c := ownerref.Creation{Claim: claim, Caller: caller}
	if caller == ownerref.Outsider {
		return c, nil
	}
	var namespaceErr, err error
	c.Namespace, namespaceErr = reader.Namespace(ctx, req.Namespace)
	if caller == ownerref.UnboundToken {
		c.Pod, err = soleStep(ctx, reader, req, claim.Name)
	} else if c.Pod, err = reader.Pod(ctx, req.Namespace, podID); err == nil && c.Pod == nil {
		err = fmt.Errorf("the caller's pod %q no longer exists", podID.Name)
	}
	if c.Pod != nil && c.Pod.Workflow.Known() {
		c.Workflow, err = reader.Workflow(ctx, req.Namespace, c.Pod.Workflow)
	}
	err = errors.Join(namespaceErr, err)
	c.Incomplete = err != nil
	return c, err
}

// soleStep is nil unless exactly one unfinished resource step runs under the caller's account and asks for the claim.
func soleStep(ctx context.Context, reader Reader, req admission.Request, claim string) (*ownerref.Pod, error) {
	finder, ok := reader.(StepFinder)
	if !ok || claim == "" {
		return nil, nil
	}
	steps, err := finder.StepsAskingFor(ctx, req.Namespace, claim)
	if err != nil {
		return nil, err
	}
	var found *ownerref.Pod
	for i, step := range steps {
		if step.Account == "" {
			wf, err := reader.Workflow(ctx, req.Namespace, step.Workflow)
			if err != nil {
				return nil, err
			}
			step.Account = cmp.Or(wf, &ownerref.Workflow{}).ExecutorAccount
		}
		if req.UserInfo.Username != accountPrefix(req.Namespace)+step.Account {
			continue
		}
		if found != nil {
			return nil, nil
		}
		found = &steps[i]
	}
	return found, nil
}
