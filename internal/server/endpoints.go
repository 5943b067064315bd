package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
)

const (
	// requestTimeout cuts off a slow client. The API server itself gives up after 5 s.
	requestTimeout = 5 * time.Second
	// idleTimeout exceeds the API server's 90 s, so we never close a connection as it is reused.
	idleTimeout = 2 * time.Minute
	// maxConnections and maxHeaderBytes bound the memory that clients can take, on each port.
	maxConnections = 512
	maxHeaderBytes = 16 << 10
)

// endpoints are the process's HTTP servers.
type endpoints struct {
	log     *zap.Logger
	servers []*http.Server
	failed  chan error
}

func (s *server) listen(admission http.Handler, registry *prometheus.Registry) (*endpoints, error) {
	metrics := http.NewServeMux()
	metrics.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	probes := http.NewServeMux()
	probes.Handle("GET /healthz", probe(func() error { return nil }))
	probes.Handle("GET /readyz", probe(s.ready))
	// HTTP/1.1 only: the API server uses nothing else for a Service, and it keeps one request to a connection.
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certs.GetCertificate}

	e := &endpoints{log: s.log, failed: make(chan error, 3)}
	err := errors.Join(
		e.serve("--webhook-bind-address", s.webhookAddress, secure, s.closeWhenDraining(admission)),
		e.serve("--metrics-bind-address", s.metricsAddress, nil, metrics),
		e.serve("--health-probe-bind-address", s.probeAddress, nil, probes),
	)
	return e, err
}

func (e *endpoints) serve(flag, address string, secure *tls.Config, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	srv := &http.Server{
		Handler: handler, ErrorLog: zap.NewStdLog(e.log), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ConnState: (&connections{open: map[net.Conn]activity{}}).track,
	}
	e.servers = append(e.servers, srv)
	go func() { e.failed <- fmt.Errorf("serve %s: %w", address, srv.Serve(listener)) }()
	return nil
}

// shutDown lets requests in flight finish.
func (e *endpoints) shutDown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, srv := range e.servers {
		if err := srv.Shutdown(ctx); err != nil {
			e.log.Warn("closed with requests in flight", zap.Error(err))
		}
	}
}

// closeWhenDraining moves the API server's open connections to another replica,
// one answered request at a time. Closing them from our side could lose a request.
func (s *server) closeWhenDraining(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	}
}

// probe gives the cause of a failure, which the kubelet copies into the pod's Events.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}
