package gatewaytest

import (
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rs/zerolog"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway"
)

// A Gateway is the real gateway in this process, with a project folder and a data folder of its own.
// If one of its handlers panics, the test fails; if the test fails, its log is shown.
type Gateway struct {
	Site
	// Settings are what the next Start uses. Its log goes to Output, at LogLevel.
	Settings gateway.Settings
	LogLevel zerolog.Level
	// Running is the gateway since its latest start, and nil while it is stopped.
	// It is for what no client can see. Most tests should not need it.
	Running *gateway.Gateway

	log *testenv.Buffer
}

// Start starts a gateway on a manifest, after any changes to its settings.
func Start(t T, manifest string, changes ...func(*gateway.Settings)) *Gateway {
	t.Helper()
	g := New(t, manifest)
	for _, change := range changes {
		change(&g.Settings)
	}
	return g.Start()
}

// StartLoaded is Start, and also waits until no connector's actions are still being fetched.
func StartLoaded(t T, manifest string, changes ...func(*gateway.Settings)) *Gateway {
	t.Helper()
	g := Start(t, manifest, changes...)
	g.Until("the catalogues", func() bool { return !strings.Contains(g.Connectors(), `"loading"`) })
	return g
}

// New returns a gateway that has not been started. It has the default settings, and an owner.
func New(t T, manifest string) *Gateway {
	t.Helper()
	g := &Gateway{Site: NewSite(t, manifest), Settings: gateway.DefaultSettings(), LogLevel: zerolog.InfoLevel, log: new(testenv.Buffer)}
	g.Settings.OwnerEmail = OwnerEmail
	g.Settings.OwnerPassword = Password
	g.Settings.WeakPasswordHashes = true
	g.useSite()
	return g
}

// useSite points the settings at the gateway's own address and folders.
func (g *Gateway) useSite() {
	g.Settings.Listen = strings.TrimPrefix(g.URL, "http://")
	g.Settings.Data = g.Data
	g.Settings.Manifests = []string{g.manifestPath()}
}

func (g *Gateway) manifestPath() string { return filepath.Join(g.Dir, "gatehouse.yaml") }

// OnStore makes a gateway that has not been started keep its state at a store URL.
func (g *Gateway) OnStore(store string) *Gateway {
	g.Settings.Store = store
	g.Settings.Key = Key
	return g
}

// Replica returns another gateway, not started, with g's settings, a copy of its manifest,
// and an address and a data folder of its own.
func (g *Gateway) Replica() *Gateway {
	g.t.Helper()
	replica := New(g.t, g.Manifest())
	replica.Settings = g.Settings
	replica.useSite()
	return replica
}

// Start starts the gateway, or starts it again after Stop.
func (g *Gateway) Start() *Gateway {
	g.t.Helper()
	Check(g.t, g.TryStart())
	return g
}

// TryStart is Start for a gateway that may refuse to.
func (g *Gateway) TryStart() error {
	g.t.Helper()
	if g.Running != nil {
		return errors.New("the gateway is running already")
	}
	testenv.AwaitFree(g.t, g.Settings.Listen)
	log := new(testenv.Buffer)
	g.log = log
	g.Settings.Log = gateway.NewLogger(log, g.LogLevel)
	running, err := gateway.Start(g.t.Context(), g.Settings)
	if err != nil {
		return err
	}
	g.Running = running
	// Each start has its own cleanup, so that clients which connected later have left by then.
	g.t.Cleanup(func() {
		if g.Running == running {
			g.Stop()
		}
		if strings.Contains(log.String(), "http: panic serving") {
			g.t.Errorf("the gateway panicked")
		}
		if g.t.Failed() {
			g.t.Logf("log of the gateway at %s:\n%.20000s", g.URL, log)
		}
	})
	return nil
}

// Stop shuts the gateway down as SIGTERM does, if it is running.
func (g *Gateway) Stop() {
	g.t.Helper()
	if g.Running == nil {
		return
	}
	if err := g.Running.Close(); err != nil {
		g.t.Errorf("stopping the gateway: %v", err)
	}
	g.Running = nil
}

// Restart stops the gateway and starts it again.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Stop()
	g.Start()
}

// Reload rewrites the manifest and puts it in force, without waiting for the gateway to notice the change itself.
func (g *Gateway) Reload(manifest string) {
	g.t.Helper()
	if refusal := g.TryReload(manifest); refusal != "" {
		g.t.Fatalf("%s", refusal)
	}
}

// TryReload is Reload, but returns the reason if the gateway refuses the manifest.
func (g *Gateway) TryReload(manifest string) (refusal string) {
	g.t.Helper()
	g.WriteFile("gatehouse.yaml", manifest)
	m, err := gateway.LoadManifest(g.manifestPath())
	if err == nil {
		err = g.Running.Load(g.t.Context(), m)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// Output returns the gateway's log since its latest start.
func (g *Gateway) Output() string { return g.log.String() }

// Expect waits until the log matches a regular expression, and returns its last group.
func (g *Gateway) Expect(pattern string) string {
	g.t.Helper()
	var match []string
	expression := regexp.MustCompile(pattern)
	g.Until("a log that matches "+pattern, func() bool {
		match = expression.FindStringSubmatch(g.Output())
		return match != nil
	})
	return match[len(match)-1]
}

// Until waits until done reports true.
func (g *Gateway) Until(what string, done func() bool) {
	g.t.Helper()
	Eventually(g.t, what, done)
}
