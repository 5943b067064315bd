package server

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"

	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/lifetime"
)

// options are the server's flags.
type options struct {
	kubeconfig       string
	namespace        string
	configuration    string
	webhookAddress   string
	metricsAddress   string
	probeAddress     string
	certDir          string
	caValidity       time.Duration
	leafValidity     time.Duration
	drainDelay       time.Duration
	lastNotice       model.Duration
	namespaceMetrics bool
	logLevel         zapcore.Level
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig to use outside a pod (default $KUBECONFIG, else the pod's service account)")
	flags.StringVar(&o.namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), install.Namespace), "namespace of pvc-tether's own pods and CA Secret, also read from $POD_NAMESPACE")
	flags.StringVar(&o.configuration, "webhook-configuration", cmp.Or(os.Getenv("WEBHOOK_CONFIGURATION"), install.Name), "MutatingWebhookConfiguration whose caBundle to manage, also read from $WEBHOOK_CONFIGURATION")
	flags.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443", "address for admission requests, over HTTPS")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8080", "address for /metrics")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "address for /healthz and /readyz")
	flags.StringVar(&o.certDir, "cert-dir", "", "serve tls.crt and tls.key from this directory and reload them, instead of managing certificates")
	flags.DurationVar(&o.caValidity, "ca-validity", 365*24*time.Hour, "life of a self-managed CA, which is replaced after two thirds of it")
	flags.DurationVar(&o.leafValidity, "leaf-validity", 7*24*time.Hour, "life of a self-managed serving certificate, which is replaced after two thirds of it")
	flags.DurationVar(&o.drainDelay, "drain-delay", 5*time.Second, "how long to go on answering after SIGTERM, while the Service stops sending requests")
	o.lastNotice = model.Duration(lifetime.DefaultLastNotice)
	flags.Var(&o.lastNotice, "last-notice", "warning that a claim gets when its deadline was missed, or something held it back")
	flags.BoolVar(&o.namespaceMetrics, "namespace-metrics", false, "also report what is due and what was collected for each namespace; this names tenants on the metrics port")
	flags.TextVar(&o.logLevel, "log-level", zapcore.InfoLevel, "`level` to log from: debug, info, warn or error")
}

// Shorter lives would end before a renewal, which is tried every 2 s, had been published.
const minCAValidity, minLeafValidity = time.Minute, 15 * time.Second

func (o *options) validate() error {
	switch {
	case o.namespace == "":
		return errors.New("--namespace is empty")
	case o.caValidity < minCAValidity:
		return fmt.Errorf("--ca-validity is %s; the least is %s", o.caValidity, minCAValidity)
	case o.leafValidity < minLeafValidity:
		return fmt.Errorf("--leaf-validity is %s; the least is %s", o.leafValidity, minLeafValidity)
	case o.drainDelay < 0:
		return fmt.Errorf("--drain-delay is %s; it cannot be negative", o.drainDelay)
	default:
		return nil
	}
}
