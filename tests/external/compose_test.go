//go:build external

package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/ebb-project/ebb/tests/sandbox/tools"
	"github.com/ebb-project/ebb/tests/scenario"
)

// project is docker-compose.yml, played with local processes in place of containers.
type project struct {
	Services map[string]struct {
		Entrypoint, Command []string
		Environment         map[string]string
	}
	Configs map[string]struct{ Content string }

	dir string
	// local overrides the file's host names, ports and paths.
	local []string
}

// compose starts PostgreSQL and Temporal with the compose file's own settings and scripts, and sets $TEMPORAL_ADDRESS.
func compose(ctx context.Context, s *scenario.Script, _ []string) error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	p := &project{dir: s.T.TempDir()}
	config := exec.CommandContext(ctx, "docker-compose", "--project-directory", root, "--env-file", os.DevNull, "config", "--format", "json")
	config.Env = []string{"HOME=" + p.dir}
	resolved, err := config.Output()
	if err != nil {
		return err
	}
	dynamic := filepath.Join(p.dir, "dynamic.yaml")
	if err := errors.Join(json.Unmarshal(resolved, p), buildTemporal(ctx, root, p.dir)); err != nil {
		return err
	}
	if err := os.WriteFile(dynamic, []byte(p.Configs["temporal"].Content), 0o600); err != nil {
		return err
	}
	database, frontend := strconv.Itoa(tools.FreePort()), tools.FreePort()
	p.local = []string{
		"HOME=" + p.dir, "PATH=" + p.dir + string(os.PathListSeparator) + os.Getenv("PATH"), "LOG_LEVEL=warn",
		"SQL_HOST=127.0.0.1", "POSTGRES_SEEDS=127.0.0.1", "BIND_ON_IP=127.0.0.1", "SQL_PORT=" + database, "DB_PORT=" + database,
		"DYNAMIC_CONFIG_FILE_PATH=" + dynamic, "TEMPORAL_ADDRESS=" + tools.Loopback(frontend), fmt.Sprint("FRONTEND_GRPC_PORT=", frontend),
	}
	for name := range strings.FieldsSeq(`FRONTEND_HTTP FRONTEND_MEMBERSHIP MATCHING_GRPC MATCHING_MEMBERSHIP
		HISTORY_GRPC HISTORY_MEMBERSHIP WORKER_GRPC WORKER_MEMBERSHIP`) {
		p.local = append(p.local, fmt.Sprint(name, "_PORT=", tools.FreePort()))
	}
	if err := p.startPostgres(ctx, s, database); err != nil {
		return err
	}
	if err := p.runJob(ctx, "schema"); err != nil {
		return err
	}
	server := exec.Command(filepath.Join(p.dir, "temporal-server"), "--allow-no-auth", "start")
	server.Env = p.environment("temporal")
	s.Setenv("TEMPORAL_ADDRESS=" + tools.Loopback(frontend))
	return serve(ctx, s, server, func() error { return p.runJob(ctx, "namespace") })
}

// buildTemporal builds the two programs of Temporal's images, and links them into dir under their names there.
// A copy of go.mod takes the few modules that only they need, and lets them share ebb's compiled packages.
func buildTemporal(ctx context.Context, root, dir string) error {
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o600)); err != nil {
			return err
		}
	}
	bin := filepath.Join(root, ".tools", "go", "temporal")
	_, err := output(exec.CommandContext(ctx, "go", "build", "-modfile="+filepath.Join(dir, "go.mod"), "-mod=mod", "-ldflags=-s -w", "-o", bin+"/",
		"go.temporal.io/server/cmd/server", "go.temporal.io/server/cmd/tools/sql"))
	return errors.Join(err,
		os.Symlink(filepath.Join(bin, "server"), filepath.Join(dir, "temporal-server")),
		os.Symlink(filepath.Join(bin, "sql"), filepath.Join(dir, "temporal-sql-tool")))
}

func (p *project) environment(service string) (env []string) {
	for name, value := range p.Services[service].Environment {
		env = append(env, name+"="+value)
	}
	return append(env, p.local...)
}

func (p *project) runJob(ctx context.Context, service string) error {
	job := p.Services[service]
	cmd := exec.CommandContext(ctx, job.Entrypoint[0], job.Entrypoint[1], strings.ReplaceAll(job.Command[0], "$$", "$"))
	cmd.Env = p.environment(service)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("the service %s: %w\n%s", service, err, out)
	}
	return nil
}

func (p *project) startPostgres(ctx context.Context, s *scenario.Script, port string) error {
	postgres, err := exec.LookPath("postgres")
	if err == nil {
		// Its tools lie beside the program, and not beside a link to it.
		postgres, err = filepath.EvalSymlinks(postgres)
	}
	if err != nil {
		return err
	}
	// The test's own directories are closed to the user that PostgreSQL may have to run as.
	home, err := os.MkdirTemp("", "postgres")
	if err != nil {
		return err
	}
	s.T.Cleanup(func() { _ = os.RemoveAll(home) })
	settings, password := p.Services["postgres"].Environment, filepath.Join(home, "password")
	err = os.WriteFile(password, []byte(settings["POSTGRES_PASSWORD"]), 0o600)
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534 // PostgreSQL refuses to run as root.
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = errors.Join(err, os.Chown(home, nobody, nobody), os.Chown(password, nobody, nobody))
	}
	if err != nil {
		return err
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(postgres), program), args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = home, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	if _, err := output(command("initdb", "--no-sync", "--encoding=UTF8", "--auth=scram-sha-256", "--pwfile=password", "--username="+settings["POSTGRES_USER"], "data")); err != nil {
		return err
	}
	return serve(ctx, s, command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"), func() error {
		return command("pg_isready", "--host=127.0.0.1", "--port="+port, "--username="+settings["POSTGRES_USER"]).Run()
	})
}

// serve runs a server until the test ends, and waits for it to pass a check.
func serve(ctx context.Context, s *scenario.Script, cmd *exec.Cmd, check func() error) error {
	var log strings.Builder
	cmd.Stdout, cmd.Stderr = &log, &log
	server, err := tools.Start(cmd)
	if err != nil {
		return err
	}
	s.T.Cleanup(func() {
		// Both servers end at once on this, and it ends PostgreSQL's children, which a kill would not.
		_ = server.Process.Signal(syscall.SIGQUIT) // It may have ended already.
		<-server.Done
		if s.T.Failed() {
			s.T.Logf("%s began with:\n%.3000s", filepath.Base(cmd.Path), log.String())
		}
	})
	return server.Await(ctx, check)
}
