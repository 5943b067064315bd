// Package plugin is the command line of kubectl tether. It acts with the user's credentials and never deletes.
package plugin

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/plugin/client"
	"github.com/pvc-tether/pvc-tether/internal/plugin/display"
	"github.com/pvc-tether/pvc-tether/internal/version"
)

// app is what the subcommands share.
type app struct {
	genericiooptions.IOStreams
	config *genericclioptions.ConfigFlags
}

// NewCommand is the plugin's root command.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	a := &app{IOStreams: streams, config: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:           "kubectl-tether",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tether"},
		Long:          "See and change which PersistentVolumeClaims will be deleted with their pipeline runs.\nIt acts with your credentials, and never deletes anything.",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	a.config.AddFlags(root.PersistentFlags())
	root.AddCommand(a.statusCommand(), a.explainCommand(), a.keepCommand(), a.adoptCommand(), a.expireCommand(), a.doctorCommand(), a.versionCommand(), a.optionsCommand())
	root.SetUsageTemplate(usage)
	complete(root, "namespace", a.completeNamespaces)
	complete(root, "context", a.completeContexts)
	return root
}

// usage leaves kubectl's connection flags to "options", as kubectl does.
const usage = `Usage:
  {{if .HasAvailableSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{if .HasExample}}
Examples:
{{.Example}}
{{end}}{{if .HasAvailableSubCommands}}
Commands:{{range .Commands}}{{if .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{else}}
Flags:
{{.LocalFlags.FlagUsagesWrapped 100}}{{end}}
"kubectl tether options" lists the flags that every command takes, such as -n and --context.
`

func (a *app) optionsCommand() *cobra.Command {
	return &cobra.Command{Use: "options", Short: "List the flags that every command takes", Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) {
		_, _ = fmt.Fprint(a.Out, cmd.InheritedFlags().FlagUsagesWrapped(display.Width))
	}}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print the plugin's version; doctor prints the server's", Args: cobra.NoArgs, Run: func(*cobra.Command, []string) {
		say(a.Out, "kubectl tether version %s", version.String())
	}}
}

func (a *app) connect() (client.Client, error) {
	config, err := a.config.ToRESTConfig()
	if err != nil {
		return client.Client{}, err
	}
	// Requests are few at a time by construction, so a rate limit would only slow a large cluster's.
	config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
	c := client.Client{Progress: display.NewProgress(a.ErrOut)}
	if c.Kube, err = kubernetes.NewForConfig(config); err != nil {
		return c, err
	}
	c.As = func(user string) (kubernetes.Interface, error) {
		other := rest.CopyConfig(config)
		other.Impersonate = rest.ImpersonationConfig{UserName: user}
		return kubernetes.NewForConfig(other)
	}
	reader, err := live.NewReader(config, c.Kube)
	c.Workflows, c.Pods, c.Consumers = reader.Workflows, reader.Pods, reader.Consumers
	return c, err
}

// open connects, and resolves the namespace as kubectl does. It is empty for all namespaces.
func (a *app) open(allNamespaces bool) (client.Client, string, error) {
	c, err := a.connect()
	if err != nil || allNamespaces {
		return c, "", err
	}
	namespace, _, err := a.config.ToRawKubeConfigLoader().Namespace()
	return c, namespace, err
}

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		say(a.ErrOut, "Warning: %s", warning)
	}
}

// remark writes a paragraph that is not part of a command's result.
func (a *app) remark(format string, args ...any) {
	say(a.ErrOut, "%s", display.Wrap(fmt.Sprintf(format, args...), ""))
}

// confirm asks a question. Any answer but yes is no.
func (a *app) confirm(question string) bool {
	_, _ = fmt.Fprintf(a.ErrOut, "%s [y/N] ", question)
	answer, err := bufio.NewReader(a.In).ReadString('\n')
	if err != nil {
		say(a.ErrOut, "")
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// say writes a line. A reader that has gone away ends the process by SIGPIPE, so errors need no handling.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...)
}
