package plugin

import (
	"maps"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

func complete(cmd *cobra.Command, flag string, completions cobra.CompletionFunc) {
	// It fails only for a flag that does not exist, which the completion test would show.
	_ = cmd.RegisterFlagCompletionFunc(flag, completions)
}

// The completions offer nothing on an error, since a shell has nowhere to show it.

func (a *app) completeClaims(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if c, namespace, err := a.open(false); err == nil {
		_ = c.EachClaim(cmd.Context(), namespace, func(claim *corev1.PersistentVolumeClaim) {
			if !slices.Contains(args, claim.Name) {
				names = append(names, claim.Name)
			}
		})
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if c, err := a.connect(); err == nil {
		namespaces, _ := c.Namespaces(cmd.Context(), "")
		for _, ns := range namespaces {
			names = append(names, ns.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := a.config.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}
