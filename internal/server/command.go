package server

import (
	"github.com/spf13/cobra"

	"github.com/pvc-tether/pvc-tether/internal/version"
)

// NewCommand is the server's command line.
func NewCommand() *cobra.Command {
	var opts options
	cmd := &cobra.Command{
		Use: "pvc-tether",
		Long: `pvc-tether makes an Argo Workflow an owner of the PersistentVolumeClaims that
its steps create, so that Kubernetes deletes them after the Workflow. It holds each
claim back until pvc-tether/keep-for is over and it has checked that nobody wants it.

Install it once per cluster with "kubectl apply -k deploy". It then acts only in
namespaces labelled pvc-tether/mode=enforce or pvc-tether/mode=audit. Its webhook
never denies a request, and it logs one JSON line for each decision.`,
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), opts) },
	}
	opts.addFlags(cmd.Flags())
	return cmd
}
