package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Overlay writes a kustomization that adds some lines to a base in the checkout, and returns its directory.
func Overlay(tb testing.TB, c *sandbox.Cluster, base, lines string) string {
	tb.Helper()
	dir := tb.TempDir()
	relative, err := filepath.Rel(dir, filepath.Join(c.Tools.Root, base))
	Must(tb, err)
	Must(tb, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("resources: ["+relative+"]\n"+lines), 0o600))
	return dir
}
