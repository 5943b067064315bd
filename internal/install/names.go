// Package install holds the names that the programs share with the manifests in deploy.
package install

const (
	// Name is the name of the Deployment, Service, service account, Lease and webhook configuration.
	Name = "pvc-tether"
	// Namespace is where deploy installs them.
	Namespace = "pvc-tether-system"
	// CASecret holds the self-managed certificate authority.
	CASecret = "pvc-tether-ca"
	// FinalizerRole is the ClusterRole that lets pipeline accounts set blockOwnerDeletion.
	FinalizerRole = "pvc-tether-workflow-finalizers"
)
