package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const releasedImage, currentImage = "pvc-tether:released", "pvc-tether:dev"

// released is a path in the last release's checkout, whose programs have been built.
func released(t testing.TB, path string) string {
	t.Helper()
	if os.Getenv("RELEASED") == "" {
		t.Fatal(`$RELEASED is not set; run "make test-upgrade"`)
	}
	return filepath.Join(os.Getenv("RELEASED"), path)
}

// install applies a kustomization, with one text in it replaced.
func install(t *testing.T, c *sandbox.Cluster, directory, text, replacement string) {
	t.Helper()
	manifests := harness.Kubectl(t, c, "kustomize", directory)
	if !strings.Contains(manifests, text) {
		t.Fatalf("%s has no %q", directory, text)
	}
	_, err := c.Run(t.Context(), strings.ReplaceAll(manifests, text, replacement), c.Tools.Kubectl, "apply", "-f", "-")
	harness.Must(t, err)
}
