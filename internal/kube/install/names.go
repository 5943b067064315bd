// Package install holds the names that the programs share with each other and with the manifests in deploy.
package install

const (
	// Name is the name of the Deployment, Service, service account and webhook configuration.
	Name = "pvc-tether"
	// Namespace is where deploy installs them.
	Namespace = "pvc-tether-system"
	// CASecret holds the self-managed certificate authority.
	CASecret = "pvc-tether-ca"
	// DutyLease lets a replica that starts during a wave of deletions go on with it.
	DutyLease = "pvc-tether-deletions"
	// ClaimsPolicy confines what our account may do to claims.
	ClaimsPolicy = "pvc-tether-claims"
	// BundlePolicy confines what it may do to the webhook configuration, under self-managed certificates.
	BundlePolicy = "pvc-tether-ca-bundle"
	// AccountPattern is how both policies find that account once an overlay has moved or renamed it.
	AccountPattern = "^system:serviceaccount:[^:]+:.*pvc-tether"
	// Selector finds our objects by their label.
	Selector = "app.kubernetes.io/name=" + Name
	// CollectedEvent is the reason of the Event that a deleted claim leaves behind.
	CollectedEvent = "Collected"
	// StallsAnnotation comes with the answer to a canary, if there are kinds that the server cannot read.
	StallsAnnotation = "record.pvc-tether/unreadable-kinds"
	// FinalizerRole is the ClusterRole that lets pipeline accounts set blockOwnerDeletion.
	FinalizerRole = "pvc-tether-workflow-finalizers"
)
