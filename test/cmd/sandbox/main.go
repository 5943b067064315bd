// Command sandbox leaves a throw-away cluster up, with pvc-tether installed, until it is interrupted.
package main

import (
	"context"
	"fmt"

	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

const instructions = `
The sandbox is up. In another terminal, from the top of the checkout:

  export KUBECONFIG=%s
  export PATH=%s:$PATH
  kubectl label namespace pipelines pvc-tether/mode=enforce
  kubectl create -n pipelines -f examples/argo/workflow.yaml
  kubectl tether status -n pipelines

The namespace "pipelines" has the account pipeline-runner. Add --as=editor to a
command to have only edit rights there. No container runs:
steps that create claims do so for real, and all others succeed at once.
Logs are in %s. Ctrl-C stops everything and removes them.
`

func main() {
	sandbox.Main(func(ctx context.Context, c *sandbox.Cluster) error {
		if err := c.AddNamespace(ctx, "pipelines", ""); err != nil {
			return err
		}
		if err := c.GrantFinalizers(ctx, "pipelines"); err != nil {
			return err
		}
		if err := c.AddEditor(ctx, "pipelines", "editor"); err != nil {
			return err
		}
		fmt.Printf(instructions, c.Kubeconfig, c.Path(), c.Dir)
		<-ctx.Done()
		return nil
	})
}
