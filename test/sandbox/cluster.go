// Package sandbox starts a throw-away Kubernetes control plane on loopback:
// real etcd, kube-apiserver, kube-controller-manager and Argo workflow-controller,
// and stand-ins for the node, a disk provisioner and KFP's driver.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
	"github.com/pvc-tether/pvc-tether/test/sandbox/proc"
)

// Options vary the cluster. The zero value is a full one, without pvc-tether.
type Options struct {
	// NoWorkflowCRD leaves Argo out altogether; NoArgoController, only its controller. Without that, no claim gets a volume either.
	NoWorkflowCRD, NoArgoController bool
	// NoServiceProxy makes the API server dial webhooks itself, so that only ExternalName Services work.
	NoServiceProxy bool
	// Faulty puts Cluster.Faults between pvc-tether and the API server.
	Faulty bool
	// DefaultControllerRate leaves the controller manager, and so the garbage collector, the request rate of a real cluster.
	DefaultControllerRate bool
	// Images names, by image, other programs to run as pvc-tether, such as an earlier release.
	Images map[string]string
	// RealNodeAddress, if set, is where a real node will reach the API server. There is then a scheduler, and no stand-in.
	RealNodeAddress string
	// Progress is told what is happening.
	Progress io.Writer
}

// Cluster is a running sandbox.
type Cluster struct {
	Options
	Tools Tools
	// Dir holds the logs and all state, and goes when the cluster stops.
	Dir string
	// Kubeconfig, Config, Kube and Client are a cluster administrator's.
	Kubeconfig string
	Config     *rest.Config
	Kube       kubernetes.Interface
	Client     client.Client
	Node       *node.Node
	Faults     *Faults
	// ControllerManager runs the garbage collector.
	ControllerManager *proc.Process
	Etcd              *proc.Process

	// environment is added to that of every Command.
	environment   []string
	apiServer     *proc.Process
	apiServerArgs []string
	processes     []*proc.Process
	cleanups      []func()
}

// The libraries complain of every lost watch, and the sandbox loses them on purpose. Their loggers are global, so they are set once.
var silenceLibraries = sync.OnceFunc(func() {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
})

// Start brings a cluster up, or leaves nothing behind. It runs until Stop, whatever becomes of ctx.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	tools, err := FindTools()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "pvc-tether-")
	if err != nil {
		return nil, err
	}
	silenceLibraries()

	c := &Cluster{Options: opts, Tools: tools, Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}
	steps := []func(context.Context) error{c.startAPIServer, c.installCRDs, c.startControllerManager, c.startArgo}
	if opts.RealNodeAddress == "" {
		steps = append(steps, c.startStorage, c.startNode)
	} else {
		steps = append(steps, c.startScheduler)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process. It removes Dir, unless $SANDBOX_KEEP is set.
func (c *Cluster) Stop() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	for _, p := range slices.Backward(c.processes) {
		p.Kill()
	}
	if os.Getenv("SANDBOX_KEEP") != "" {
		fmt.Fprintln(os.Stderr, "The sandbox's logs are in", c.Dir)
		return
	}
	_ = os.RemoveAll(c.Dir)
}

func (c *Cluster) startNode(ctx context.Context) error {
	c.say("Starting the stand-in node")
	log, err := os.Create(c.path("node.log"))
	if err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() { _ = log.Close() })
	opts := node.Options{
		Kube: c.Kube, Client: c.Client, API: c.Config, ServerAPI: c.Config,
		ResourceStep: c.Tools.ResourceStep, Server: c.Tools.Server, Images: c.Images, Dir: c.Dir, Log: slog.New(slog.NewTextHandler(log, nil)),
	}
	if c.Faulty {
		if opts.ServerAPI, err = c.startFaults(); err != nil {
			return err
		}
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	if c.Node, err = node.Start(life, opts); err != nil {
		stop()
		return err
	}
	c.cleanups = append(c.cleanups, c.Node.Wait, stop)

	listener, err := net.Listen("unix", c.path(serviceProxySocket))
	if err != nil {
		return err
	}
	proxy := &http.Server{Handler: c.Node, ReadHeaderTimeout: time.Minute}
	go func() { _ = proxy.Serve(listener) }()
	c.cleanups = append(c.cleanups, func() { _ = proxy.Close() })
	return nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

func (c *Cluster) say(message string) {
	if c.Progress != nil {
		_, _ = fmt.Fprintln(c.Progress, "==>", message)
	}
}

// Spawn runs a program until the cluster stops, with its log in Dir.
func (c *Cluster) Spawn(env []string, program string, args ...string) (*proc.Process, error) {
	p, err := proc.Start(c.path(filepath.Base(program)+".log"), env, program, args...)
	if err == nil {
		c.processes = append(c.processes, p)
	}
	return p, err
}

// Patience is how long any condition may take. It only bounds a failure, and is no measure of speed.
// $SANDBOX_PATIENCE shortens it for tests that are meant to fail.
func Patience() time.Duration {
	if patience, err := time.ParseDuration(os.Getenv("SANDBOX_PATIENCE")); err == nil {
		return patience
	}
	return 2 * time.Minute
}

// Until polls until check passes. When Patience runs out, it returns check's last error.
func Until(ctx context.Context, check func() error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, Patience(), true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		return errors.Join(last, err)
	}
	return nil
}

// UntilUp is Until, but gives up as soon as the process that should make check pass has died.
func UntilUp(ctx context.Context, p *proc.Process, check func() error) error {
	err := Until(ctx, func() error {
		select {
		case <-p.Done():
			return nil
		default:
			return check()
		}
	})
	return errors.Join(err, p.Exited())
}
