// Package azure is ebb's provider for one cloud.
package azure

import "github.com/ebb-project/ebb/internal/cloud"

// Provider implements cloud.Provider.
type Provider struct{ cloud.Provider }

// New makes no call.
func New(cloud.Observer) *Provider { return &Provider{} }
