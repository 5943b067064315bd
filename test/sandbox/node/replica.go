package node

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

const (
	// serverContainer marks a pod that the node runs as a real process.
	serverContainer = "pvc-tether"
	restartDelay    = 500 * time.Millisecond
	probeInterval   = 100 * time.Millisecond
)

// Replica is one run of a pvc-tether container.
type Replica struct {
	*proc.Process
	Pod *corev1.Pod
	// LogFile holds the output of every run of the pod's container.
	LogFile string
	// addresses maps each container port to the loopback address that stands for it.
	addresses map[int32]string
	ready     atomic.Bool
}

// Ready reports whether the replica is an endpoint of its Service.
func (r *Replica) Ready() bool { return r.ready.Load() }

// Address is where a container port, by name or number, can be reached.
func (r *Replica) Address(port intstr.IntOrString) string {
	for _, p := range r.Pod.Spec.Containers[0].Ports {
		if p.Name == port.StrVal || p.ContainerPort == port.IntVal {
			return r.addresses[p.ContainerPort]
		}
	}
	return ""
}

// Replicas lists the pvc-tether processes that are running.
func (n *Node) Replicas() []*Replica {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.replicas)
}

// runReplica restarts the container until the pod is deleted.
func (n *Node) runReplica(ctx, life context.Context, pod *corev1.Pod) error {
	for life.Err() == nil {
		r := &Replica{Pod: pod, LogFile: filepath.Join(n.Dir, pod.Name+".log")}
		if err := n.launch(life, r); err != nil {
			n.Log.Warn("cannot start container yet", "pod", pod.Name, "error", err)
		} else {
			n.supervise(ctx, life, r)
		}
		select {
		case <-life.Done():
		case <-time.After(restartDelay):
		}
	}
	return life.Err()
}

func (n *Node) supervise(ctx, life context.Context, r *Replica) {
	n.mu.Lock()
	n.replicas = append(n.replicas, r)
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.replicas = slices.DeleteFunc(n.replicas, func(other *Replica) bool { return other == r })
	}()

	_ = n.report(life, r.Pod, running(r.Pod, false))
	for {
		select {
		case <-r.Done():
			r.ready.Store(false)
			n.Log.Warn("container exited", "pod", r.Pod.Name, "code", r.ExitCode())
			return
		case <-life.Done():
			r.stop(ctx)
			return
		case <-time.After(probeInterval):
		}
		if err := n.projectSecrets(life, r.Pod); err != nil {
			n.Log.Warn("cannot refresh a Secret volume", "pod", r.Pod.Name, "error", err)
		}
		if ready := r.probe(life); r.ready.Swap(ready) != ready {
			_ = n.report(life, r.Pod, running(r.Pod, ready))
		}
	}
}

// stop gives the process its grace period, unless the whole sandbox is stopping.
func (r *Replica) stop(ctx context.Context) {
	r.ready.Store(false)
	r.Signal(syscall.SIGTERM)
	select {
	case <-r.Done():
	case <-ctx.Done():
	case <-time.After(time.Duration(*r.Pod.Spec.TerminationGracePeriodSeconds) * time.Second):
	}
	r.Kill()
}

func (r *Replica) probe(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	get := r.Pod.Spec.Containers[0].ReadinessProbe.HTTPGet
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.Address(get.Port)+get.Path, nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
