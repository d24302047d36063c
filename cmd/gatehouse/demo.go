package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/auth"
	"gatehouse/broker/account"
	"gatehouse/broker/admin"
	"gatehouse/internal/demo"
	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

func newDemoCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try Gatehouse on a pretend help desk",
		Long: "Demo runs the real gateway in front of a pretend help desk, payroll and web.\n" +
			"It keeps its data in a temporary folder, which it removes at the end.\n" +
			"It ignores GATEHOUSE_* variables, which are meant for a real server.",
		Args:              cobra.NoArgs,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE:              func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, listen) },
	}
	cmd.Flags().StringVar(&listen, "listen", gateway.DefaultListen, "the loopback `address` to listen on")
	return cmd
}

func runDemo(cmd *cobra.Command, listen string) (err error) {
	if host, _, err := net.SplitHostPort(listen); err != nil || !weburl.IsLoopback(host) {
		return fmt.Errorf("--listen is %q, but the demo serves this machine only: write it like %s", listen, gateway.DefaultListen)
	}
	ctx := cmd.Context()
	if !signal.Ignored(syscall.SIGHUP) { // closing the terminal must remove the folder too
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	folder, err := os.MkdirTemp("", "gatehouse-demo-")
	if err != nil {
		return fmt.Errorf("the demo needs a temporary folder (%w); name a place for it in TMPDIR", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(folder)) }()

	systemsToken := rand.Text()
	systemsURL, closeSystems, err := startSystems(systemsToken)
	if err != nil {
		return err
	}
	defer closeSystems()
	s, err := demoSettings(folder, listen, systemsURL)
	if err != nil {
		return err
	}
	g, err := gateway.Start(ctx, s)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf(
			"%s is taken, perhaps by another Gatehouse; let the demo pick a free port with: %s demo --listen 127.0.0.1:0",
			listen,
			invocation(),
		)
	} else if err != nil {
		return err
	}
	agentToken, err := setUpDemo(ctx, g, systemsToken)
	if err != nil {
		return errors.Join(err, g.Close())
	}

	_, onTerminal := terminalOf(cmd.OutOrStdout())
	screen := demo.Screen{Out: cmd.OutOrStdout(), Colour: onTerminal && os.Getenv("NO_COLOR") == ""}
	screen.Welcome(demo.Details{
		URL: g.Core.Auth.PublicURL(), MCPURL: g.Core.Auth.MCPURL(), Email: s.OwnerEmail, Password: s.OwnerPassword,
		ManifestPath: s.Manifests[0], AuditCommand: invocation() + " audit export --data " + shellWord(s.Data),
	})
	// The person may edit the rules or revoke the agent under it, which is no reason to stop serving.
	err = demo.Tour(ctx, screen, g.Core.Auth.MCPURL(), agentToken)
	if ctx.Err() == nil {
		if err != nil {
			s.Log.Error().Err(err).Msg("the demo's agent gave up")
		}
		screen.Farewell()
	}
	return g.Wait(ctx)
}

func startSystems(token string) (url string, stop func(), _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, fmt.Errorf("starting the demo's systems: %w", err)
	}
	server := &http.Server{Handler: demo.Systems(token), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String(), func() { _ = server.Close() }, nil
}

// demoSettings writes the manifest into folder, and returns settings that keep everything there.
func demoSettings(folder, listen, systemsURL string) (s gateway.Settings, err error) {
	s = defaultSettings()
	s.Listen = listen
	s.Data = filepath.Join(folder, "data")
	s.Manifests = []string{filepath.Join(folder, manifest.FileName)}
	s.OwnerEmail = "you@example.com"
	s.OwnerPassword = strings.ToLower(rand.Text()[:16])
	if s.Log, err = newLogger(os.Stderr, "warn"); err != nil {
		return s, err
	}
	return s, os.WriteFile(s.Manifests[0], []byte(demo.Manifest(systemsURL)), 0o600)
}

// setUpDemo does what an owner would do first: it connects the accounts, and makes the agent's token.
func setUpDemo(ctx context.Context, g *gateway.Gateway, systemsToken string) (agentToken string, _ error) {
	owner, err := g.Core.Auth.Callers.Authenticate(g.Core.Auth.Callers.LocalToken(), auth.API)
	if err != nil {
		return "", err
	}
	for slug, label := range demo.Accounts() {
		connection := admin.Connection{Owner: account.Project, Label: label, Secret: systemsToken}
		if _, err := g.Core.Admin.Accounts.Connect(ctx, owner, "", slug, connection); err != nil {
			return "", fmt.Errorf("connecting %s: %w", slug, err)
		}
	}
	_, agentToken, err = g.Core.Auth.Tokens.Create(ctx, owner, auth.TokenRequest{Agent: demo.Agent, Name: "Demo agent"})
	return agentToken, err
}

// invocation is how the person started this program.
func invocation() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/gatehouse"
	}
	return shellWord(os.Args[0])
}

func shellWord(path string) string {
	if strings.Contains(path, " ") {
		return `"` + path + `"`
	}
	return path
}
