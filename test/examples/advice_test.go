// Package examples compiles KFP v1 pipelines with the real SDK, which $KFP_PYTHON has, and runs them on the sandbox.
package examples

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

var cluster *sandbox.Cluster

func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{}, &cluster) }

const program = `import sys
from kfp import compiler, dsl

@dsl.pipeline(name="advice")
def pipeline():
    task = dsl.VolumeOp(name="volume", resource_name="data", size="1Gi", %s)
    %s

compiler.Compiler().compile(pipeline, sys.argv[1])
`

// run makes one claim with a VolumeOp that has more arguments, followed by a statement.
func run(t *testing.T, arguments, statement, reason string) (*harness.Tenant, string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pipeline.yaml")
	if out, err := exec.CommandContext(t.Context(), os.Getenv("KFP_PYTHON"), "-c", fmt.Sprintf(program, arguments, statement), file).CombinedOutput(); err != nil {
		t.Fatalf("$KFP_PYTHON, which \"make test-examples\" sets: %v\n%s", err, out)
	}
	compiled, err := os.ReadFile(file)
	harness.Must(t, err)
	tn := harness.NewTenant(t, cluster, "enforce")
	wf := harness.Create(tn, wfv1.MustUnmarshalWorkflow(compiled))
	tn.AwaitPhase(wf, wfv1.WorkflowSucceeded)
	claim := tn.Claims()[0]
	if got := claim.Annotations[fixture.Reason]; got != reason {
		t.Fatalf("with %s and %s, the reason is %s, want %s", arguments, statement, got, reason)
	}
	return tn, claim.Name
}

func TestV1LinesThatExplainPrints_DoWhatTheySay(t *testing.T) {
	const future = "To have it deleted with the run in future"
	// KFP's cache server adds this key.
	const cached = `task.add_pod_annotation("` + fixture.CacheKey + `", "abc")`
	for reason, row := range map[string]struct{ arguments, statement, goal, want string }{
		"tethered":       {"", "", "To keep it in future runs", "kept"},
		"static-volume":  {`volume_name="pv",`, "", future, "tethered"},
		"shared-name":    {"generate_unique_name=False,", "", future, "tethered"},
		"cacheable-step": {"", cached, future, "tethered"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			tn, claim := run(t, row.arguments, row.statement, reason)
			line := strings.TrimSpace(strings.TrimPrefix(tn.Advice(claim, row.goal)[0], "KFP v1:"))
			if argument, ok := strings.CutPrefix(line, "dsl.VolumeOp(..., "); ok {
				name, _, _ := strings.Cut(argument, "=")
				if strings.HasPrefix(row.arguments, name) {
					row.arguments = ""
				}
				row.arguments += strings.TrimSuffix(argument, ")")
			} else {
				row.statement += "; " + line
			}
			run(t, row.arguments, row.statement, row.want)
		})
	}
}
