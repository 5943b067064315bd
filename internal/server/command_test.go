package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// execute runs the server's command with a kubeconfig that does not exist, so it never gets as far as a request.
func execute(t *testing.T, arg string) (output string, err error) {
	t.Helper()
	var printed strings.Builder
	cmd := NewCommand()
	cmd.SetOut(&printed)
	cmd.SetArgs([]string{"--kubeconfig=" + filepath.Join(t.TempDir(), "absent"), arg})
	err = cmd.ExecuteContext(t.Context())
	return printed.String(), err
}

func TestArgumentIsBad_TheErrorNamesIt(t *testing.T) {
	for arg, cause := range map[string]string{
		"--log-level=loud":     `"loud"`,
		"--namespace=":         "is empty",
		"--ca-validity=59s":    "the least is 1m",
		"--leaf-validity=1s":   "the least is 15s",
		"--drain-delay=-1s":    "negative",
		"--kubeconfig=/absent": "stat /absent",
		"serve":                `"serve"`,
		// This one is good, so the kubeconfig is the first fault.
		"--log-level=DEBUG": "load the kubeconfig",
	} {
		if _, err := execute(t, arg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", arg, err, cause)
		}
	}
}

func TestHelp_SaysHowToTurnItOn(t *testing.T) {
	help, err := execute(t, "--help")
	if err != nil || !strings.Contains(help, "pvc-tether/mode=enforce") || !strings.Contains(help, "--cert-dir") {
		t.Errorf("got %v, and:\n%s", err, help)
	}
}

func TestReference_ListsEveryFlag(t *testing.T) {
	reference, err := os.ReadFile("../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := NewCommand().Flags()
	if !flags.HasFlags() {
		t.Fatal("found no flags")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if name := "`--" + flag.Name + "`"; !strings.Contains(string(reference), name) {
			t.Errorf("docs/reference.md lacks %s", name)
		}
	})
}
