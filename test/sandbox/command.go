package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Command prepares a program to run against the sandbox from the top of the
// checkout. Unless the cluster came from Connect, it sees none of the user's configuration.
func (c *Cluster) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = c.Tools.Root
	// Of two values for one variable, the last counts.
	cmd.Env = slices.Concat([]string{"HOME=" + c.Dir, "PATH=" + c.Path()}, c.environment, []string{"KUBECONFIG=" + c.Kubeconfig})
	return cmd
}

// Path is a $PATH that holds kubectl and its tether plugin.
func (c *Cluster) Path() string {
	return filepath.Dir(c.Tools.Plugin) + string(filepath.ListSeparator) + filepath.Dir(c.Tools.Kubectl)
}

// Run runs a Command and returns its standard output. An error quotes its standard error.
func (c *Cluster) Run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := c.Command(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// Kubectl runs kubectl as an administrator.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.Run(ctx, "", c.Tools.Kubectl, args...)
}
