// Command webhook is the pvc-tether server: the admission webhook and the controller.
package main

import (
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/pvc-tether/pvc-tether/internal/server"
)

func main() {
	if err := server.NewCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "pvc-tether:", err)
		os.Exit(1)
	}
}
