package node

import (
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
)

// ServeHTTP plays kube-proxy for the API server, which sends its calls to
// Services here as HTTP CONNECT. It dials nothing but a ready replica.
func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	endpoints := n.endpoints(r.RequestURI)
	if len(endpoints) == 0 {
		http.Error(w, "no endpoints", http.StatusServiceUnavailable)
		return
	}
	backend, err := net.Dial("tcp", endpoints[rand.IntN(len(endpoints))])
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer backend.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(backend, caller)
		_ = backend.Close()
	}()
	_, _ = io.Copy(caller, backend)
}

// endpoints resolves a cluster IP and port through the Service's selector and targetPort.
func (n *Node) endpoints(address string) []string {
	services, _ := n.services.List(labels.Everything())
	var found []string
	for _, service := range services {
		for _, port := range service.Spec.Ports {
			if net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))) != address {
				continue
			}
			for _, r := range n.Replicas() {
				if r.Ready() && r.Pod.Namespace == service.Namespace && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(r.Pod.Labels)) {
					found = append(found, r.Address(port.TargetPort))
				}
			}
		}
	}
	return found
}
