package azure

import (
	"cmp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/ebb-project/ebb/internal/cloud"
)

const ephemeralDisk = "an ephemeral OS disk does not survive deallocation"

// vm is a member of a Uniform or a Flexible scale set.
type vm struct {
	cloud.Machine
	// instanceID names it to the scale set, and computerName to AKS.
	instanceID, computerName string
	// moving is set while an operation is at work on it.
	moving bool
	// failure is Azure's account of its last operation, if that failed.
	failure string
}

func uniformVM(raw *armcompute.VirtualMachineScaleSetVM) vm {
	p := value(raw.Properties)
	m := newVM(raw.ID, raw.Name, p.VMID, raw.Zones, p.StorageProfile)
	m.instanceID, m.computerName, m.Launched = value(raw.InstanceID), value(value(p.OSProfile).ComputerName), value(p.TimeCreated)
	protection := value(p.ProtectionPolicy)
	m.Protected = value(protection.ProtectFromScaleIn) || value(protection.ProtectFromScaleSetActions)
	if value(protection.ProtectFromScaleSetActions) {
		m.CannotPark = "it is protected from scale set actions"
	}
	m.setState(value(p.ProvisioningState), value(p.InstanceView).Statuses)
	return m
}

func flexibleVM(raw *armcompute.VirtualMachine) vm {
	p := value(raw.Properties)
	m := newVM(raw.ID, raw.Name, p.VMID, raw.Zones, p.StorageProfile)
	m.instanceID, m.computerName, m.Launched = m.ID, value(value(p.OSProfile).ComputerName), value(p.TimeCreated)
	m.setState(value(p.ProvisioningState), value(p.InstanceView).Statuses)
	return m
}

func newVM(id, name, vmID *string, zones []*string, storage *armcompute.StorageProfile) vm {
	var m vm
	address, _ := parseVM(value(id))
	m.ID, m.UID, m.Key = value(name), value(vmID), address.key()
	if len(zones) > 0 {
		m.Zone = value(zones[0])
	}
	if value(value(storage).OSDisk).DiffDiskSettings != nil {
		m.CannotPark = ephemeralDisk
	}
	return m
}

// setState errs toward Running, the one state on which nothing is deleted or cleaned up.
func (m *vm) setState(provisioning string, statuses []*armcompute.InstanceViewStatus) {
	var power string
	var noHost bool
	for _, status := range statuses {
		code := value(status.Code)
		if state, ok := strings.CutPrefix(code, "PowerState/"); ok {
			power = state
		}
		if reason, ok := strings.CutPrefix(code, "ProvisioningState/failed"); ok {
			failure := problem{Code: strings.TrimPrefix(reason, "/"), Message: value(status.Message)}
			m.failure, noHost = cmp.Or(failure.String(), code), failure.meansNoHost()
		}
	}
	m.Stopping = power == "stopping" || power == "deallocating"
	m.moving = underWay(provisioning) || power == "starting" || power == "deallocating"
	switch {
	case provisioning == "Deleting":
		m.State = cloud.Deleting
	case power == "deallocated":
		m.State = cloud.Parked
	case power == "deallocating":
		m.State = cloud.HalfParked
	case power == "stopped":
		m.State = cloud.Stopped
	case provisioning == "Creating", power == "starting":
		m.State = cloud.Starting
	case provisioning == "Failed" && power == "" && noHost:
		// The power state can be missing on a working VM, so the cause must show that it never had a host.
		m.State = cloud.Failed
	default:
		m.State = cloud.Running
	}
}

// underWay reads the provisioning state of a VM, a scale set or a pool.
func underWay(provisioning string) bool {
	return provisioning != "" && provisioning != "Succeeded" && provisioning != "Failed" && provisioning != "Canceled"
}
