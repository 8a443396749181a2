package packaging

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/coppicedb/coppice/integration/harness"
)

type service struct {
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
	Volumes []struct{ Type, Source, Target string }
}

// loadComposeServices validates docker-compose.yml with "docker compose config" and returns the resolved services.
func loadComposeServices(t *testing.T) map[string]service {
	var command []string
	if docker, err := harness.FindProgram(t, "docker"); err == nil {
		command = []string{docker, "compose"}
	} else {
		command = []string{harness.RequireProgram(t, "docker-compose")}
	}
	var project struct{ Services map[string]service }
	if err := json.Unmarshal([]byte(runProgram(t, repositoryDir,
		append(command, "--profile", "monitoring", "config", "--format", "json")...)), &project); err != nil {
		t.Fatal(err)
	}
	return project.Services
}

func TestComposeFilePublishesOnLoopbackOnly(t *testing.T) {
	services := loadComposeServices(t)
	for _, name := range []string{"coppice", "prometheus"} {
		if len(services[name].Ports) == 0 {
			t.Errorf("%s publishes no port", name)
		}
		for _, port := range services[name].Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes %d on %q", name, port.Target, port.HostIP)
			}
		}
	}
	if _, err := os.Stat(filepath.Join(services["prometheus"].Volumes[0].Source, "prometheus.yml")); err != nil {
		t.Error(err)
	}
}
