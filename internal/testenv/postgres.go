package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// PostgresPassword is that of the ordinary role gate, which owns the database gate.
const PostgresPassword = "the-stores-password"

// A Postgres is a real PostgreSQL server with a folder of its own.
type Postgres struct {
	// Process is the server since its latest start.
	*Process
	// Addr is its host and port, and URL the value of --store. Both outlast a restart.
	Addr, URL string
	// Dir holds its settings and its data.
	Dir string

	t T
}

// postgresProgram returns the path of one of PostgreSQL's programs. Debian keeps the server's off the PATH.
func postgresProgram(t T, name string) string {
	t.Helper()
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	slices.Reverse(servers)
	for _, server := range slices.Concat([]string{"postgres"}, servers, []string{filepath.Join(Root(), ".tools/postgres/bin/postgres")}) {
		if path, err := exec.LookPath(server); err == nil {
			path, err = filepath.EvalSymlinks(path)
			Check(t, err)
			return filepath.Join(filepath.Dir(path), name)
		}
	}
	Missing(t, "PostgreSQL")
	return ""
}

// newPostgres makes a server's folder. That is not the test's own, which the user that a server runs as could not enter.
func newPostgres(t T) *Postgres {
	t.Helper()
	dir, err := os.MkdirTemp("", "postgres")
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	giveToUnprivileged(t, dir)
	p := &Postgres{t: t, Addr: Address(t), Dir: dir}
	p.URL = PostgresURL(p.Addr)
	return p
}

// PostgresURL returns the value of --store for the role gate at one or more hosts.
func PostgresURL(addresses ...string) string {
	return "postgres://gate:" + PostgresPassword + "@" + strings.Join(addresses, ",") + "/gate"
}

// StartPostgres starts a server that Gatehouse accepts, with further lines of postgresql.conf. Its database gate is empty.
func StartPostgres(t T, config ...string) *Postgres {
	t.Helper()
	p := newPostgres(t)
	p.run("initdb", "--pgdata", p.Dir, "--username", "postgres", "--no-sync", "--locale", "C", "--encoding", "UTF8", "--wal-segsize", "1")
	p.WriteFile("pg_hba.conf", "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
	p.configure(append([]string{"listen_addresses = '127.0.0.1'", "unix_socket_directories = ''", "max_wal_size = 1GB",
		"shared_memory_type = mmap", "dynamic_shared_memory_type = mmap", "wal_retrieve_retry_interval = 100ms"}, config...)...)
	p.Start()
	p.run("psql", append(p.login("postgres"),
		"-c", "CREATE ROLE gate LOGIN PASSWORD '"+PostgresPassword+"'", "-c", "CREATE DATABASE gate OWNER gate")...)
	return p
}

// WriteFile writes a file in the server's folder that only the server can read.
func (p *Postgres) WriteFile(name, content string) (path string) {
	p.t.Helper()
	path = filepath.Join(p.Dir, name)
	Check(p.t, os.WriteFile(path, []byte(content), 0o600))
	giveToUnprivileged(p.t, path)
	return path
}

// configure adds lines to postgresql.conf, and the server's port.
func (p *Postgres) configure(lines ...string) {
	p.t.Helper()
	before, err := os.ReadFile(filepath.Join(p.Dir, "postgresql.conf"))
	Check(p.t, err)
	p.WriteFile("postgresql.conf", fmt.Sprintf("%s\nport = %s\n%s\n", before, Port(p.Addr), strings.Join(lines, "\n")))
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	p.t.Helper()
	cmd := exec.Command(postgresProgram(p.t, program), args...)
	cmd.Dir = p.Dir
	runUnprivileged(cmd)
	return cmd
}

func (p *Postgres) run(program string, args ...string) string {
	p.t.Helper()
	output, err := p.command(program, args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s %s: %v: %s", program, args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (p *Postgres) login(database string) []string {
	return []string{"-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", Port(p.Addr), "-U", "postgres", database}
}

// Do runs statements as the superuser in the database gate, and returns what psql prints.
func (p *Postgres) Do(statements ...string) string {
	p.t.Helper()
	args := p.login("gate")
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return p.run("psql", args...)
}

// Set changes a setting of the running server, and waits until new sessions have it.
func (p *Postgres) Set(name, value string) {
	p.t.Helper()
	p.Do(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value), "SELECT pg_reload_conf()")
	p.Until(name+" to be "+value, func() bool { return p.Do("SHOW "+name) == value })
}

// Start starts the server, or starts it again after Stop or Kill, and waits until it is ready.
func (p *Postgres) Start() *Postgres {
	p.t.Helper()
	p.Process = Spawn(p.t, p.command("postgres", "-D", p.Dir))
	p.t.Cleanup(p.Stop)
	p.Expect("ready to accept (?:read.only )?connections")
	return p
}

// Stop ends every session and shuts the server down. SIGTERM would wait for its clients to leave.
func (p *Postgres) Stop() {
	p.t.Helper()
	_ = p.cmd.Process.Signal(os.Interrupt) // It may have exited already.
	p.Wait()
}

// Kill is kill -9 for the server and all its processes at once.
func (p *Postgres) Kill() {
	p.t.Helper()
	killWithChildren(p.Process)
	// A server refuses to start while the files of the last one name processes that have not been reaped.
	_ = os.Remove(filepath.Join(p.Dir, "postmaster.pid"))
}

// Standby starts a synchronous standby, which reaches the server at an address: its own, or that of a proxy to it.
func (p *Postgres) Standby(via string) *Postgres {
	p.t.Helper()
	standby := newPostgres(p.t)
	standby.run("pg_basebackup", "--pgdata", standby.Dir, "--no-sync", "--checkpoint", "fast", "--write-recovery-conf",
		"-h", "127.0.0.1", "-p", Port(via), "-U", "postgres")
	standby.configure()
	standby.Start()
	p.Set("synchronous_standby_names", "*")
	p.Until("the standby to be synchronous", func() bool { return p.Do("SELECT sync_state FROM pg_stat_replication") == "sync" })
	return standby
}

// Promote makes a standby the primary.
func (p *Postgres) Promote() {
	p.t.Helper()
	p.Do("SELECT pg_promote()")
}

// Pooler starts PgBouncer in front of the server, with this pool_mode, and returns the value of --store.
func (p *Postgres) Pooler(mode string) string {
	p.t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		Missing(p.t, "pgbouncer")
	}
	address := Address(p.t)
	users := p.WriteFile(mode+".users", fmt.Sprintf("%q %q\n", "gate", PostgresPassword))
	cmd := exec.Command(program, p.WriteFile(mode+".ini", fmt.Sprintf("[databases]\ngate = host=127.0.0.1 port=%s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = %s\npool_mode = %s\n",
		Port(p.Addr), Port(address), users, mode)))
	runUnprivileged(cmd)
	pooler := Spawn(p.t, cmd)
	p.t.Cleanup(pooler.Kill)
	pooler.Expect("process up")
	return PostgresURL(address)
}
