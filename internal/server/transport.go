package server

import (
	"net/http"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/transport"
)

// smallWindows limits what the API server may send ahead on each watch. By default that is 4 MiB, and all watches fill up at the start.
// Clients of one configuration share a transport, so it is set once, before any of them uses it.
func smallWindows() transport.WrapperFunc {
	var once sync.Once
	return func(rt http.RoundTripper) http.RoundTripper {
		once.Do(func() {
			inner := rt
			for wrapper, ok := inner.(utilnet.RoundTripperWrapper); ok; wrapper, ok = inner.(utilnet.RoundTripperWrapper) {
				inner = wrapper.WrappedRoundTripper()
			}
			if base, ok := inner.(*http.Transport); ok {
				base.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
			}
		})
		return rt
	}
}
