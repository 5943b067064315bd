package client

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// PermissionError is a refused request, with the right that it needs.
type PermissionError struct {
	Verb, Resource string
	refusal        error
}

func (e *PermissionError) Error() string {
	// OwnerReferencesPermissionEnforcement ends its message with an empty cause.
	return fmt.Sprintf("you need permission to %s %s: %s", e.Verb, e.Resource, strings.TrimSuffix(e.refusal.Error(), ": , <nil>"))
}

func (e *PermissionError) Unwrap() error { return e.refusal }

// NamePermission says what a failed request was for. It returns nil for nil.
func NamePermission(err error, verb, resource string) error {
	if apierrors.IsForbidden(err) {
		return &PermissionError{Verb: verb, Resource: resource, refusal: err}
	} else if err != nil {
		return fmt.Errorf("%s %s: %w", verb, resource, err)
	}
	return nil
}
