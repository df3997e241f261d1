// Package fleet models the machines behind the cloud simulators.
package fleet

// Identity is what a machine's kubelet says of itself when it registers.
type Identity struct {
	NodeName   string
	ProviderID string
	// Group is the name of the cloud group that holds the machine.
	Group string
	Zone  string
	// Labels are the pool labels that the cloud's bootstrap gives the kubelet.
	Labels map[string]string
}

// Host runs the kubelets of simulated machines. Its methods must not block.
type Host interface {
	// Boot starts the kubelet, which registers the Node unless it exists.
	Boot(Identity)
	// Halt stops the kubelet. The Node and its pods stay in the cluster.
	Halt(nodeName string)
}
