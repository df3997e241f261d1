//go:build external

package deploy

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestComposeFile(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Ports       []struct {
				HostIP    string `json:"host_ip"`
				Published string
			}
		}
	}
	resolved := run(t, []string{"EBB_TARGET=prod", "POSTGRES_PASSWORD=chosen", "AWS_REGION=eu-west-1"},
		"docker-compose", "--env-file", os.DevNull, "config", "--format", "json")
	require.NoError(t, json.Unmarshal([]byte(resolved), &project))

	var published []string
	for name, service := range project.Services {
		for _, port := range service.Ports {
			published = append(published, name+" "+port.HostIP+":"+port.Published)
		}
	}
	require.ElementsMatch(t, []string{"temporal 127.0.0.1:7233", "ui 127.0.0.1:8233"}, published)

	services := project.Services
	require.Equal(t, "chosen", services["postgres"].Environment["POSTGRES_PASSWORD"])
	require.Equal(t, "chosen", services["schema"].Environment["SQL_PASSWORD"])
	require.Equal(t, "chosen", services["temporal"].Environment["POSTGRES_PWD"])
	require.Equal(t, "true", services["ui"].Environment["TEMPORAL_DISABLE_WRITE_ACTIONS"])
	require.Contains(t, services["worker"].Command, "--target=prod")
	require.Equal(t, "eu-west-1", services["worker"].Environment["AWS_REGION"])
}
