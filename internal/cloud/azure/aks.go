package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/ebb-project/ebb/internal/cloud"
)

const (
	aksAPIVersion       = "2025-09-01"
	resourcesAPIVersion = "2021-04-01"
	poolTag             = "aks-managed-poolName"
)

// pool is an AKS agent pool: the few fields that ebb reads, and the whole document as it came.
type pool struct {
	id   string
	body json.RawMessage

	Properties struct {
		Count                                              int
		ETag, Mode, Type, ScaleDownMode, ProvisioningState string
		OSDiskType                                         string
		EnableAutoScaling                                  bool
		PowerState                                         struct{ Code string }
		Status                                             struct{ ProvisioningError problem }
	}
}

// addPool completes the view of a scale set that belongs to AKS.
func (s *scaleSet) addPool(ctx context.Context, v *view) error {
	cluster, err := s.findCluster(ctx)
	if err != nil {
		return err
	}
	if cluster == "" {
		v.Unsupported = "AKS manages the scale set, but its resource group does not name the cluster"
		return nil
	}
	v.pool = &pool{id: cluster + "/agentPools/" + v.Pool}
	if err := s.get(ctx, v.pool.id, aksAPIVersion, &v.pool.body); err != nil {
		return err
	}
	if err := json.Unmarshal(v.pool.body, v.pool); err != nil {
		return err
	}
	p := v.pool.Properties
	v.busy = v.busy || underWay(p.ProvisioningState)
	if p.ProvisioningState != "Succeeded" && p.Count > v.Desired+v.count(cloud.Deleting, cloud.HalfParked) {
		// AKS has yet to pass the request on to the set, or failed to.
		v.Desired = p.Count
	}
	if p.Mode == "System" {
		v.Min = 1
	}
	switch {
	case p.EnableAutoScaling:
		v.Unsupported = "AKS's managed autoscaler owns the pool's count"
	case p.Type == "VirtualMachines":
		v.Unsupported = "AKS pools of type VirtualMachines are not supported"
	case p.PowerState.Code == "Stopped":
		v.Unsupported = "the AKS pool is stopped"
	}
	v.ParksByDefault = p.ScaleDownMode == "Deallocate"
	switch {
	case p.OSDiskType == "Ephemeral":
		v.CannotPark = ephemeralDisk
	case !v.ParksByDefault:
		v.CannotPark = cmp.Or(v.CannotPark, "the AKS pool's scaleDownMode is Delete, so AKS would remove a deallocated machine")
	}
	v.ParkWarning = "deallocating a chosen AKS machine goes through the scale set API, which Microsoft does not support"
	return nil
}

// findCluster returns the id of the AKS cluster that owns the set's resource group, if any.
func (s *scaleSet) findCluster(ctx context.Context) (string, error) {
	s.mu.Lock()
	cluster := s.cluster
	s.mu.Unlock()
	if cluster != "" {
		return cluster, nil
	}
	var group struct {
		ManagedBy string
		Tags      map[string]*string
	}
	if err := s.get(ctx, s.id, resourcesAPIVersion, &group); err != nil {
		return "", err
	}
	name, owner := tag(group.Tags, "aks-managed-cluster-name"), tag(group.Tags, "aks-managed-cluster-rg")
	if name != "" && owner != "" {
		cluster = "/subscriptions/" + s.scope.subscription + "/resourceGroups/" + owner + "/providers/Microsoft.ContainerService/managedClusters/" + name
	} else {
		cluster = group.ManagedBy
	}
	if !poolPattern.MatchString(strings.ToLower(cluster) + "/agentpools/any") {
		return "", nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cluster = cluster
	return cluster, nil
}

// putWouldDelete reports that AKS would take any PUT of the pool as its cue to remove deallocated VMs.
func (v view) putWouldDelete() bool {
	return v.pool != nil && !v.ParksByDefault && v.count(cloud.Parked, cloud.HalfParked) > 0
}

// putCount sends the pool back as it was read, but for its count. A typed model would drop the
// fields that it does not know, and AKS would reset them.
func (s *scaleSet) putCount(ctx context.Context, p *pool, count int) (*operation, error) {
	document, properties := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	if err := json.Unmarshal(p.body, &document); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(document["properties"], &properties); err != nil {
		return nil, err
	}
	properties["count"] = json.RawMessage(strconv.Itoa(count))
	var err error
	if document["properties"], err = json.Marshal(properties); err != nil {
		return nil, err
	}
	return s.begin(ctx, http.MethodPut, p.id, p.Properties.ETag, document)
}

func (s *scaleSet) deleteMachines(ctx context.Context, p *pool, vms []vm) (*operation, error) {
	names := convert(vms, func(m vm) string { return strings.ToLower(m.computerName) })
	return s.begin(ctx, http.MethodPost, p.id+"/deleteMachines", "", map[string][]string{"machineNames": names})
}
