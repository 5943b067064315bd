// Package site installs pvc-tether on someone's cluster for the acceptance test, and removes all that it made there.
package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pvc-tether/pvc-tether/test/fixture"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

// Site is a cluster that the test may use.
type Site struct {
	*sandbox.Cluster
	// Name is the name of the test's storage class, and starts the names of its namespaces.
	Name string

	manifests    string
	defaultClass *storagev1.StorageClass

	// changing is held while something is made that Remove must find.
	changing   sync.Mutex
	removed    bool
	namespaces []string
}

// Open changes nothing. It fails if the cluster lacks what the test needs, or if the test could disturb what is there.
func Open(ctx context.Context, kubeconfig, image string) (*Site, error) {
	c, err := sandbox.Connect(kubeconfig)
	if err != nil {
		return nil, err
	}
	manifests, err := c.Kubectl(ctx, "kustomize", "deploy")
	if err != nil {
		return nil, err
	}
	s := &Site{
		Cluster:   c,
		Name:      "tether-test-" + strings.ToLower(rand.Text()[:6]),
		manifests: strings.ReplaceAll(manifests, "image: pvc-tether:dev", "image: "+image),
	}
	for _, check := range []func(context.Context) error{s.requireNoInstall, s.requireNoUsers, s.requireArgo, s.findDefaultClass} {
		if err := check(ctx); err != nil {
			return nil, fmt.Errorf("the test will not run on %s: %w", c.Config.Host, err)
		}
	}
	return s, nil
}

// change runs do, unless Remove has begun.
func (s *Site) change(do func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.removed {
		return errors.New("the test is cleaning up")
	}
	return do()
}

// Install adds the shipped manifests, and a copy of the default storage class that waits for the first consumer.
func (s *Site) Install(ctx context.Context) error {
	class := &storagev1.StorageClass{
		ObjectMeta:        fixture.Meta(s.Name),
		Provisioner:       s.defaultClass.Provisioner,
		Parameters:        s.defaultClass.Parameters,
		MountOptions:      s.defaultClass.MountOptions,
		AllowedTopologies: s.defaultClass.AllowedTopologies,
		ReclaimPolicy:     new(corev1.PersistentVolumeReclaimDelete),
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	return s.change(func() error {
		_, err := s.Run(ctx, s.manifests, s.Tools.Kubectl, "apply", "-f", "-")
		return errors.Join(err, s.Client.Create(ctx, class))
	})
}

// NewNamespace makes a namespace in enforce, for pipelines, and returns its name.
func (s *Site) NewNamespace(ctx context.Context) (name string, err error) {
	err = s.change(func() error {
		name = fmt.Sprintf("%s-%d", s.Name, len(s.namespaces)+1)
		s.namespaces = append(s.namespaces, name)
		if err := s.AddNamespace(ctx, name, "enforce"); err != nil {
			return err
		}
		return s.GrantFinalizers(ctx, name)
	})
	return name, err
}

// Remove deletes all that was made, and waits until it has gone, disks included.
// An uninstall leaves claims, so it is the deletion of their namespaces that takes them.
func (s *Site) Remove(ctx context.Context) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.removed {
		return nil
	}
	s.removed = true

	timeout := "--timeout=" + sandbox.Patience().String()
	var namespacesErr error
	if len(s.namespaces) > 0 {
		_, namespacesErr = s.Kubectl(ctx, append([]string{"delete", "namespace", "--ignore-not-found", timeout}, s.namespaces...)...)
	}
	volumesErr := sandbox.Until(ctx, func() error { return s.requireNoVolumes(ctx) })
	classErr := s.Client.Delete(ctx, &storagev1.StorageClass{ObjectMeta: fixture.Meta(s.Name)})
	_, installErr := s.Run(ctx, s.manifests, s.Tools.Kubectl, "delete", "--ignore-not-found", timeout, "-f", "-")
	return errors.Join(namespacesErr, volumesErr, client.IgnoreNotFound(classErr), installErr)
}

func (s *Site) requireNoVolumes(ctx context.Context) error {
	var volumes corev1.PersistentVolumeList
	if err := s.Client.List(ctx, &volumes); err != nil {
		return err
	}
	for _, volume := range volumes.Items {
		if volume.Spec.StorageClassName == s.Name {
			return fmt.Errorf("the volume %s is still there", volume.Name)
		}
	}
	return nil
}
