package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// Fault is how the API server treats pvc-tether. The zero value is well.
type Fault struct {
	// Delay holds each request back; Status answers it with that error.
	Delay  time.Duration
	Status int
	// Silent holds all traffic back, on the open watches too, and breaks no connection.
	Silent bool
	// Only limits the fault to requests whose URL holds this.
	Only string
	// Replica limits it to the requests of one pod, by name.
	Replica string
	// Lists limits it to the requests for a page of a list.
	Lists bool
}

// meets reports whether the fault applies to a request.
func (f Fault) meets(r *http.Request) bool {
	switch {
	case !strings.Contains(r.URL.String(), f.Only):
		return false
	case f.Lists && !r.URL.Query().Has("limit"):
		return false
	default:
		return f.Replica == "" || strings.Contains(tokenPayload(r), strconv.Quote(f.Replica))
	}
}

// tokenPayload is the JSON inside a service account's token, which names its pod.
func tokenPayload(r *http.Request) string {
	_, rest, _ := strings.Cut(r.Header.Get("Authorization"), ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	return string(payload)
}

// Faults is a proxy between pvc-tether and the API server.
type Faults struct {
	next http.Handler
	hits atomic.Int64

	mu    sync.Mutex
	fault Fault
	// open holds the requests under way, with a way to break each.
	open map[*http.Request]context.CancelFunc
	// answered grows only while recording is set.
	answered  []Exchange
	recording bool
}

// Set starts a fault, and breaks the open watches that it applies to, so that they feel it too.
func (f *Faults) Set(fault Fault) {
	f.SetQuietly(fault)
	f.mu.Lock()
	defer f.mu.Unlock()
	for r, sever := range f.open {
		if fault != (Fault{}) && fault.meets(r) {
			sever()
		}
	}
}

// SetQuietly starts a fault, and leaves the open watches open.
func (f *Faults) SetQuietly(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
	f.hits.Store(0)
}

// muted holds back whatever would be sent while the link is silent.
type muted struct {
	http.ResponseWriter
	wait func()
}

func (m muted) Write(data []byte) (int, error) {
	m.wait()
	return m.ResponseWriter.Write(data)
}

func (m muted) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (f *Faults) awaitSound(ctx context.Context, r *http.Request) {
	_ = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return !f.fault.Silent || !f.fault.meets(r), nil
	})
}

// Hits counts the requests that have met the current fault.
func (f *Faults) Hits() int64 { return f.hits.Load() }

// Exchange is a request of pvc-tether's that the API server has answered.
type Exchange struct {
	Method string
	URL    *url.URL
	Status int
	// Bytes is the size of the answer's body as it was sent, which may be compressed.
	Bytes int
}

// metered fills in an Exchange as its answer passes.
type metered struct {
	http.ResponseWriter
	Exchange
}

func (m *metered) WriteHeader(status int) {
	m.Status = status
	m.ResponseWriter.WriteHeader(status)
}

func (m *metered) Write(data []byte) (int, error) {
	m.Bytes += len(data)
	return m.ResponseWriter.Write(data)
}

func (m *metered) Unwrap() http.ResponseWriter { return m.ResponseWriter }

// Record notes the exchanges of all replicas from now on, until stop returns them.
func (f *Faults) Record() (stop func() []Exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answered, f.recording = nil, true
	return func() []Exchange {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.recording = false
		return f.answered
	}
}

func (f *Faults) note(exchange Exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.recording {
		f.answered = append(f.answered, exchange)
	}
}

func (f *Faults) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	f.mu.Lock()
	fault := f.fault
	f.open[r] = cancel
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.open, r)
		cancel()
	}()
	if !fault.meets(r) {
		fault = Fault{}
	} else if fault != (Fault{}) {
		f.hits.Add(1)
	}

	select {
	case <-time.After(fault.Delay):
	case <-ctx.Done():
	}
	if f.awaitSound(ctx, r); fault.Status == 0 {
		answer := &metered{ResponseWriter: w, Exchange: Exchange{Method: r.Method, URL: r.URL}}
		f.next.ServeHTTP(muted{answer, func() { f.awaitSound(ctx, r) }}, r.WithContext(ctx))
		f.note(answer.Exchange)
		return
	}
	if fault.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, "injected fault", fault.Status)
}

func (c *Cluster) startFaults() (*rest.Config, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	if proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config)); err != nil {
		return nil, err
	}
	c.Faults = &Faults{next: proxy, open: map[*http.Request]context.CancelFunc{}}

	server := httptest.NewUnstartedServer(c.Faults)
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.StartTLS()
	c.cleanups = append(c.cleanups, server.Close, server.CloseClientConnections)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}, nil
}
