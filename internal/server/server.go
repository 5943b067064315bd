// Package server runs the webhook, the controller and certificate renewal in one process.
package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pvc-tether/pvc-tether/internal/kube/formats"
	"github.com/pvc-tether/pvc-tether/internal/kube/install"
	"github.com/pvc-tether/pvc-tether/internal/kube/live"
	"github.com/pvc-tether/pvc-tether/internal/server/cache"
	"github.com/pvc-tether/pvc-tether/internal/server/certs"
	"github.com/pvc-tether/pvc-tether/internal/server/controller"
	"github.com/pvc-tether/pvc-tether/internal/server/stall"
	"github.com/pvc-tether/pvc-tether/internal/version"
	"github.com/pvc-tether/pvc-tether/pkg/mutate"
)

type server struct {
	options
	log    *zap.Logger
	client kubernetes.Interface
	live   live.Reader
	cache  *cache.Cache
	certs  certs.Source
	census *census
	stalls *stall.Board

	// needed is set once this replica has found that no other is ready.
	needed, synced, draining atomic.Bool
}

// run serves until ctx ends, then drains.
func run(ctx context.Context, opts options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	s := &server{options: opts, log: newLogger(opts.logLevel)}
	if err := s.connect(); err != nil {
		return err
	}
	if err := s.chooseCertificates(); err != nil {
		return err
	}
	s.stalls = stall.NewBoard(s.log)
	s.cache = cache.New(s.live, s.log, s.stalls)
	s.census = newCensus(s.cache, s.namespaceMetrics)
	return s.serve(ctx)
}

func (s *server) connect() error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster: run in a pod, or set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.UserAgent = install.Name + "/" + version.String()
	config.ContentType = runtime.ContentTypeProtobuf
	// A client-side queue would spend admission's time limit. The API server's own fairness applies.
	config.QPS = -1
	config.Wrap(smallWindows())
	if s.client, err = kubernetes.NewForConfig(config); err != nil {
		return fmt.Errorf("make a client: %w", err)
	}
	s.live, err = live.NewReader(config, s.client)
	return err
}

func (s *server) chooseCertificates() (err error) {
	if s.certDir != "" {
		s.certs, err = certs.NewFiles(s.certDir, s.log)
		return err
	}
	s.certs = certs.NewSelfManaged(certs.Options{
		Secrets:       s.client.CoreV1().Secrets(s.namespace),
		Webhooks:      s.client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
		Configuration: s.configuration, Namespace: s.namespace, CAValidity: s.caValidity, LeafValidity: s.leafValidity, Log: s.log,
	})
	return nil
}

func (s *server) serve(ctx context.Context) error {
	registry := s.newRegistry()
	admission := mutate.NewHandler(mutate.Options{Cached: s.cache, Live: s.live, Formats: formats.Admission{}, Log: s.log, Metrics: registry, Canary: s.answerCanary})
	reviewer := controller.New(controller.Options{
		Cache: s.cache, Live: s.live, Core: s.live.Core, Leases: s.client.CoordinationV1().Leases(s.namespace),
		LastNotice: time.Duration(s.lastNotice), Log: s.log, Metrics: registry, Stalls: s.stalls, OnFreed: s.census.noteFreed,
	})
	endpoints, err := s.listen(admission, registry)
	if err != nil {
		return err
	}
	s.log.Info("serving", zap.String("version", version.String()), zap.String("address", s.webhookAddress), zap.String("metrics", s.metricsAddress))

	// The controller goes on to the end of the drain too, to record the ends of the runs that it has seen.
	untilDrained, endDrain := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer endDrain()
	background.Go(func() { s.certs.Run(untilDrained) })
	// Not waited for: it writes nothing, and a watch that is backing off is slow to notice.
	go s.cache.Run(untilDrained)
	background.Go(func() { s.stepInIfAlone(untilDrained) })
	// Every replica runs the controller. Each patch has a precondition, so only one of them can make a change.
	background.Go(func() {
		if toolscache.WaitForCacheSync(untilDrained.Done(), s.cache.Usable) {
			reviewer.Run(untilDrained)
		}
	})
	background.Go(func() {
		if toolscache.WaitForCacheSync(untilDrained.Done(), s.cache.Synced) {
			s.log.Info("caches synced")
			s.synced.Store(true)
		}
	})

	select {
	case err = <-endpoints.failed:
	case <-ctx.Done():
		s.draining.Store(true)
		s.log.Info("draining", zap.Duration("delay", s.drainDelay))
		time.Sleep(s.drainDelay)
	}
	endpoints.shutDown(untilDrained)
	s.log.Info("stopped")
	return err
}
