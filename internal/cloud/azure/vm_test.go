package azure

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/internal/cloud"
)

func TestOnlyAVMThatNeverHadAHostIsFailed(t *testing.T) {
	const allocation, extension = "ProvisioningState/failed/ZonalAllocationFailed", "ProvisioningState/failed/VMExtensionProvisioningError"
	for _, c := range []struct {
		codes []string
		want  cloud.MachineState
	}{
		{[]string{allocation}, cloud.Failed},
		{[]string{allocation, "PowerState/deallocated"}, cloud.Parked},
		{[]string{extension, "PowerState/running"}, cloud.Running},
		{[]string{extension}, cloud.Running},
		{nil, cloud.Running},
	} {
		var m vm
		m.setState("Failed", convert(c.codes, func(code string) *armcompute.InstanceViewStatus {
			return &armcompute.InstanceViewStatus{Code: &code}
		}))
		require.Equal(t, c.want, m.State, c.codes)
	}
}

// An extension's status quotes whatever its script printed.
func FuzzAnExtensionsMessageNeverMakesAVMFailed(f *testing.F) {
	f.Add("tar: write error: Disk quota exceeded")
	f.Add("kubelet: PodAllocationFailed")
	f.Fuzz(func(t *testing.T, message string) {
		var m vm
		m.setState("Failed", []*armcompute.InstanceViewStatus{{Code: new("ProvisioningState/failed/VMExtensionProvisioningError"), Message: &message}})
		require.Equal(t, cloud.Running, m.State)
	})
}

func TestAFlexibleVMHasOneKey(t *testing.T) {
	const prefix = "azure:///subscriptions/S/resourceGroups/G/providers/Microsoft.Compute/"
	for _, path := range []string{"virtualMachines/Web_1a", "virtualMachineScaleSets/web/virtualMachines/web_1a"} {
		key, _ := New(nil).Key(prefix + path)
		require.EqualValues(t, "/subscriptions/s/resourcegroups/g/providers/microsoft.compute/virtualmachines/web_1a", key)
	}
}
