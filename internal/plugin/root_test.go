package plugin

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
)

// runOffline runs the plugin, and fails the test if it sends a request.
func runOffline(t *testing.T, args string) (output string, err error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s asked for %s", args, r.URL)
	}))
	defer server.Close()
	config := "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: '" + server.URL + "'}}]}"
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)

	var printed strings.Builder
	cmd := NewCommand(genericiooptions.IOStreams{In: strings.NewReader(""), Out: &printed, ErrOut: &printed})
	cmd.SetArgs(strings.Fields(args))
	err = cmd.ExecuteContext(t.Context())
	return printed.String(), err
}

func TestBadArguments_AreNamedBeforeAnyRequest(t *testing.T) {
	for args, cause := range map[string]string{
		"status --state=leaked":                       `"leaked" is not one of`,
		"status --state=":                             `"" is not one of`,
		"status --price-per-gib=-1":                   "not a price",
		"status --price-per-gib=0,10":                 "with a point",
		"status -o xml":                               "not one of table, wide, json, yaml, csv, name",
		"status --sort-by=colour":                     `"colour" is not one of`,
		"status --older-than=7":                       "a length of time",
		"status -l a=(":                               "--selector",
		"status --context=absent":                     `"absent"`,
		"expire --all":                                "as in --in 14d",
		"expire --all --in=6M":                        "may mean minutes or months; write 6min or 180d",
		"expire --in=7d":                              "or give --all",
		"expire --in=7d --reason=kept":                `"kept" is not one of`,
		"expire a --in=7d --older-than=1d":            "cannot be named together",
		"expire -f plan.csv --in=14d --all":           "exactly the claims in its file",
		"expire -f plan.csv --in=14d --exclude=old-*": "cannot be named together with --exclude",
		"explain":                      "name one claim",
		"keep":                         "or give --all",
		"keep data --for=soon":         `"--for" flag: it takes a length of time`,
		"keep --all --for=":            `"--for" flag`,
		"keep --run=":                  "--run takes",
		"keep data -A":                 "cannot be named together",
		"adopt --all --workflow=train": "--workflow needs",
	} {
		if _, err := runOffline(t, args); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", args, err, cause)
		}
	}
}

func TestHelp_FitsTheScreenAndLeavesKubectlsFlagsToOptions(t *testing.T) {
	const kubectlsFlag = "--tls-server-name"
	for _, command := range []string{"", "status", "explain", "keep", "adopt", "expire", "doctor"} {
		help, err := runOffline(t, command+" --help")
		if err != nil || !strings.Contains(help, "Usage:") || strings.Contains(help, "Warning:") || strings.Contains(help, kubectlsFlag) {
			t.Errorf("%s --help: got %v, and:\n%s", command, err, help)
		}
		for line := range strings.SplitSeq(help, "\n") {
			if len(line) > display.Width {
				t.Errorf("this takes %d columns:\n%s", len(line), line)
			}
		}
	}
	options, err := runOffline(t, "options")
	if err != nil || !strings.Contains(options, kubectlsFlag) || !strings.Contains(options, "--namespace") {
		t.Errorf("options: got %v, and:\n%s", err, options)
	}
}
