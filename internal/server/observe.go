package server

import (
	"os"

	"github.com/go-logr/zapr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pvc-tether/pvc-tether/internal/server/certs"
	"github.com/pvc-tether/pvc-tether/internal/version"
)

// newLogger writes JSON lines, the libraries' too. It does not sample, so that every decision is on record.
func newLogger(level zapcore.Level) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.RFC3339NanoTimeEncoder, zapcore.StringDurationEncoder
	log := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(os.Stderr), level))
	klog.SetLogger(zapr.NewLogger(log))
	ctrllog.SetLogger(zapr.NewLogger(log))
	return log
}

// newRegistry holds the metrics of the process as a whole.
func (s *server) newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), s.census, s.stalls)
	factory := promauto.With(registry)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("pvc_tether_ready", "1 while this replica passes its readiness probe.", oneIf(func() bool { return s.ready() == nil }))
	gauge("pvc_tether_caches_synced", "1 once this replica has read every namespace, claim, pod, Workflow and consumer.", oneIf(s.cache.Synced))
	gauge("pvc_tether_caches_fresh", "1 while every watch is open and the API server has answered in the last 10 s.", oneIf(s.cache.Fresh))
	gauge("pvc_tether_certificate_expiry_timestamp_seconds", "When the serving certificate expires; 0 if there is none.",
		func() float64 { return float64(max(0, certs.Expiry(s.certs).Unix())) })
	gauge("pvc_tether_missed_claims", "Unowned claims in enforce namespaces that a live run made and that admission would have tethered.",
		func() float64 { return float64(s.cache.CountMissed()) })
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "pvc_tether_build_info", Help: "Always 1; the label holds the version.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	return registry
}

func oneIf(condition func() bool) func() float64 {
	return func() float64 {
		if condition() {
			return 1
		}
		return 0
	}
}
