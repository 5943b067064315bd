// Package doctor checks that pvc-tether is installed, reached and able to do its job.
package doctor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
)

// Level is how much a finding matters.
type Level string

// A failure means that pvc-tether is not doing what was asked of it, or that this could not be checked.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is one result of one check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// exam carries what earlier checks found to the later ones.
type exam struct {
	client.Client
	// scope is the one namespace to look at, or empty for all.
	scope    string
	check    string
	findings []Finding

	installation
	tenants
}

// Run makes every check. It changes nothing.
func Run(ctx context.Context, r client.Client, namespace string) []Finding {
	defer r.Progress.Clear()
	e := &exam{Client: r, scope: namespace}
	for _, check := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"cluster", e.checkCluster},
		{"install", e.checkInstall},
		{"certificate", e.checkCertificate},
		{"namespaces", e.checkNamespaces},
		{"canary", e.checkCanary},
		{"ttl", e.checkWorkflows},
		{"tokens", e.checkTokens},
		{"finalizers", e.checkFinalizers},
		{"storage", e.checkStorage},
	} {
		e.check = check.name
		if err := check.run(ctx); err != nil {
			fix := "check the context and the namespace that you gave"
			if apierrors.IsForbidden(err) {
				fix = "run doctor as a cluster administrator"
			}
			e.fail(fix, "could not check: %v", err)
			// The checks after these two would pass for want of anything to look at.
			if check.name == "cluster" || check.name == "namespaces" {
				break
			}
		}
	}
	return e.findings
}

func (e *exam) ok(format string, args ...any) { e.add(OK, "", format, args...) }

func (e *exam) warn(fix, format string, args ...any) { e.add(Warning, fix, format, args...) }

func (e *exam) fail(fix, format string, args ...any) { e.add(Failure, fix, format, args...) }

func (e *exam) add(level Level, fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{Check: e.check, Level: level, Message: fmt.Sprintf(format, args...), Fix: fix})
}
