package client

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestNamePermission(t *testing.T) {
	for want, err := range map[string]error{
		"<nil>":              nil,
		"list pods: timeout": errors.New("timeout"),
		"you need permission to list pods: pods is forbidden: no": apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no: , <nil>")),
	} {
		t.Run(want, func(t *testing.T) {
			if got := NamePermission(err, "list", "pods"); fmt.Sprint(got) != want || !errors.Is(got, err) {
				t.Errorf("got %v", got)
			}
		})
	}
}
