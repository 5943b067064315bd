package bench

import (
	"bytes"
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/creack/pty"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// measure runs a command that must exit with exitCode, and returns its time and its peak memory as last seen before it ended.
func measure(b *testing.B, cmd *exec.Cmd, exitCode int) (elapsed time.Duration, peakMiB float64) {
	b.Helper()
	start := time.Now()
	harness.Must(b, cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			if cmd.ProcessState.ExitCode() != exitCode {
				b.Fatalf("%s: got %v, want the exit code %d", cmd, err, exitCode)
			}
			return time.Since(start), peakMiB
		case <-time.After(2 * time.Millisecond):
			peakMiB = max(peakMiB, residentMiB(b, cmd.Process.Pid, "VmHWM"))
		}
	}
}

// backlog is a mock API server with one namespace of unowned KFP v2 claims. The run of every second claim
// still exists, without its pods. It makes each page as it is asked for, so its own size does not matter. It accepts every patch, and stores none.
type backlog struct{ claims int }

func createdAt(i int) metav1.Time { return metav1.NewTime(time.Unix(1_700_000_000+int64(i)*60, 0)) }

func backlogClaim(i int) string {
	claim := fixture.Claim(fmt.Sprintf("%08x-6d1e-4f7b-9a55-3f0c1de2a901-data", i))
	claim.Namespace, claim.UID, claim.CreationTimestamp = "team", types.UID(fmt.Sprintf("%08x-0000-4000-8000-000000000000", i)), createdAt(i)
	claim.Annotations["pv.kubernetes.io/bind-completed"], claim.Finalizers = "yes", []string{"kubernetes.io/pvc-protection"}
	claim.Spec.StorageClassName, claim.Status.Capacity = new("standard"), claim.Spec.Resources.Requests
	return wfv1.MustMarshallJSON(claim)
}

func backlogRun(i int) string {
	wf := fixture.Workflow(fmt.Sprint("train-", i), wfv1.Template{Name: "system-container-driver"})
	wf.Namespace, wf.UID, wf.Labels["pipeline/runid"] = "team", types.UID(fmt.Sprintf("f%035d", i)), fmt.Sprintf("e%035d", i)
	wf.Status.Nodes = wfv1.Nodes{"createpvc": {
		Type: wfv1.NodeTypePod, Phase: wfv1.NodeSucceeded, TemplateName: "system-container-driver", StartedAt: createdAt(2 * i), FinishedAt: createdAt(2 * i),
		Inputs: &wfv1.Inputs{Parameters: []wfv1.Parameter{
			{Name: "container", Value: wfv1.AnyStringPtr(`{"image":"argostub/createpvc"}`)}, {Name: "task", Value: wfv1.AnyStringPtr(fixture.Task("pvc_name_suffix", "-data", true))},
		}},
	}}
	return wfv1.MustMarshallJSON(wf)
}

func (m backlog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodPatch {
		_, _ = fmt.Fprint(w, "{}")
		return
	}
	total, item := 0, backlogClaim
	switch path.Base(r.URL.Path) {
	case "team":
		_, _ = fmt.Fprint(w, `{"metadata":{"name":"team","labels":{"pvc-tether/mode":"enforce"}}}`)
		return
	case "api", "apis":
		_, _ = fmt.Fprint(w, "{}")
		return
	case "persistentvolumeclaims":
		if total = m.claims; r.FormValue("fieldSelector") != "" {
			total = 1
		}
	case "workflows":
		total, item = m.claims/2, backlogRun
	}
	from, _ := strconv.Atoi(r.FormValue("continue"))
	limit, _ := strconv.Atoi(r.FormValue("limit"))
	to, next := min(total, from+cmp.Or(limit, total)), ""
	if to < total {
		next = strconv.Itoa(to)
	}
	var items []string
	for i := from; i < to; i++ {
		items = append(items, item(i))
	}
	_, _ = fmt.Fprintf(w, `{"metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
}

// BenchmarkBacklog runs the plugin over 10,000 and 100,000 claims.
func BenchmarkBacklog(b *testing.B) {
	tools, err := sandbox.FindTools()
	harness.Must(b, err)
	for _, claims := range []int{2 * shrunk(5000), 2 * shrunk(50_000)} {
		server := httptest.NewTLSServer(backlog{claims})
		b.Cleanup(server.Close)
		config := &rest.Config{Host: server.URL}
		config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
		harness.Must(b, node.WriteKubeconfig(kubeconfig, config, "token", "team"))

		for _, args := range []string{"status -A -o table", "status -A -o json", "status -A -o yaml", "explain 00000000-6d1e-4f7b-9a55-3f0c1de2a901-data"} {
			out, err := os.Create(kubeconfig + ".out")
			harness.Must(b, err)
			cmd := exec.CommandContext(b.Context(), tools.Plugin, append(strings.Fields(args), "--kubeconfig="+kubeconfig)...)
			cmd.Stdout = out
			elapsed, peak := measure(b, cmd, 0)
			harness.Must(b, out.Close())
			printed, err := os.ReadFile(out.Name())
			if leaks := strings.Count(string(printed), "likely-leaked"); err != nil || strings.HasPrefix(args, "status") && leaks != claims/2+1 {
				b.Fatalf("%s says likely-leaked %d times (%v)", args, leaks, err)
			}
			report(b, fmt.Sprintf("claims=%d,%s", claims, strings.Fields(strings.TrimPrefix(args, "status -A -o "))[0]), map[string]float64{"s": elapsed.Seconds(), "peak-MiB": peak})
		}
		report(b, fmt.Sprintf("claims=%d,file", claims), measurePlanFromFile(b, tools.Plugin, kubeconfig, claims))
	}
}

// measurePlanFromFile gives expire a CSV of every claim, and a terminal for its progress.
func measurePlanFromFile(b *testing.B, plugin, kubeconfig string, claims int) map[string]float64 {
	rows, err := exec.CommandContext(b.Context(), plugin, "status", "-o=csv", "--kubeconfig="+kubeconfig).Output()
	harness.Must(b, err)
	cmd := exec.CommandContext(b.Context(), plugin, "expire", "-f", "-", "--in=14d", "--yes", "--kubeconfig="+kubeconfig)
	var printed bytes.Buffer
	cmd.Stdin, cmd.Stdout = bytes.NewReader(rows), &printed
	screen, terminal, err := pty.Open()
	harness.Must(b, err)
	defer func() { _ = screen.Close() }()
	cmd.Stderr = terminal
	silence := make(chan time.Duration)
	go func() { silence <- longestSilence(screen) }()

	// expire exits with 1, because it skips the half whose runs still exist.
	elapsed, peak := measure(b, cmd, 1)
	harness.Must(b, terminal.Close())
	if expired := strings.Count(printed.String(), " expires at "); expired != claims/2 {
		b.Fatalf("it gave %d of %d claims a deadline", expired, claims)
	}
	return map[string]float64{"s": elapsed.Seconds(), "peak-MiB": peak, "longest-silence-s": (<-silence).Seconds()}
}

// longestSilence is the longest time in which a terminal shows nothing new, until it is closed.
func longestSilence(screen io.Reader) (longest time.Duration) {
	shown := make([]byte, 4096)
	for {
		since := time.Now()
		_, err := screen.Read(shown)
		longest = max(longest, time.Since(since))
		if err != nil {
			return longest
		}
	}
}
