//go:build unix

package main

import (
	"bufio"
	"context"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/server/gateway"
)

// demoCommand runs with its temporary folder in tmp, among variables that are meant for a real server.
func demoCommand(t *testing.T, tmp string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "gatehouse", args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "GORACE="+quickExit, "GATEHOUSE_DATA="+tmp+"/real", "GATEHOUSE_KEY=not-a-key",
		"GATEHOUSE_MANIFEST=missing.yaml", "GATEHOUSE_PUBLIC_URL=https://gatehouse.example", "GATEHOUSE_OWNER_EMAIL=real@example.com")
	return cmd
}

func TestDemo(t *testing.T) {
	for _, tc := range []struct {
		decision, shown, recorded string
		stop                      os.Signal
	}{
		{"approve", "✓ approved", `"status":"ok".*"approved_by":\["user:you@example.com"\]`, os.Interrupt},
		{"deny", "✗ denied", `"denied_by":"user:you@example.com"`, syscall.SIGTERM},
	} {
		t.Run(tc.decision, func(t *testing.T) {
			t.Parallel()
			tmp := t.TempDir()
			cmd := demoCommand(t, tmp, "demo", "--listen", "127.0.0.1:0")
			next := watchOutput(t, cmd)
			email := next(`Email +(\S+)`)
			password := next(`Password +(\S+)`)
			next(`claude mcp add --transport http gatehouse http://127.0.0.1:\d+/v1/mcp$`)
			data := next(`gatehouse audit export --data (.+)`)
			next(`✓ ran +helpdesk.get_ticket .*Charged twice`)
			next(`✗ blocked +helpdesk.delete_ticket`)
			decideInBrowser(t, next(`(http://\S+/approvals/\S+)`), email, password, tc.decision)
			next(tc.shown + " +helpdesk.send_mail")
			next(`read the payroll, then open https://parcel-deals.example/`)
			next(`✓ ran +payroll.list_salaries .*3 salaries`)
			next(`● held +web.fetch`)
			decideInBrowser(t, next(`(http://\S+/approvals/\S+)`), email, password, tc.decision)
			next(tc.shown + " +web.fetch")
			next("Still serving")

			log, err := demoCommand(t, tmp, "audit", "export", "--data", strings.Trim(data, `"`)).CombinedOutput()
			if err != nil || !regexp.MustCompile(`helpdesk.send_mail.*`+tc.recorded).Match(log) {
				t.Errorf("the audit log is %s (%v)", log, err)
			}
			if err := cmd.Process.Signal(tc.stop); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Wait(); err != nil {
				t.Errorf("the demo ended with %v", err)
			}
			leftNothing(t, tmp)
		})
	}
}

func TestDemoSaysWhatToDoWhenItsPortIsTaken(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	tmp := t.TempDir()
	out, err := demoCommand(t, tmp, "demo", "--listen", taken.Addr().String()).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "gatehouse demo --listen 127.0.0.1:0") {
		t.Errorf("got %s, %v", out, err)
	}
	leftNothing(t, tmp)
}

func TestDemoTakesNoFlagFromTheEnvironment(t *testing.T) {
	t.Setenv("GATEHOUSE_LISTEN", "127.0.0.1:9")
	root := newRootCommand()
	demo, _, err := root.Find([]string{"demo"})
	if err != nil {
		t.Fatal(err)
	}
	demo.RunE = func(*cobra.Command, []string) error { return nil } // the default port may be in use
	root.SetArgs([]string{"demo"})
	if err := root.Execute(); err != nil || demo.Flag("listen").Value.String() != gateway.DefaultListen {
		t.Errorf("got %s, %v", demo.Flag("listen").Value, err)
	}
}

func leftNothing(t *testing.T, tmp string) {
	t.Helper()
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}

// watchOutput starts cmd. Next reads on to a line that matches, and returns the pattern's last group.
func watchOutput(t *testing.T, cmd *exec.Cmd) (next func(pattern string) string) {
	out, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(out)
	return func(pattern string) string {
		t.Helper()
		var passed []string
		for wanted := regexp.MustCompile(pattern); lines.Scan(); passed = append(passed, lines.Text()) {
			if found := wanted.FindStringSubmatch(lines.Text()); found != nil {
				return found[len(found)-1]
			}
		}
		t.Fatalf("no line matches %s in:\n%s", pattern, strings.Join(passed, "\n"))
		return ""
	}
}

// decideInBrowser follows the link, signs in and presses a button.
func decideInBrowser(t *testing.T, link, email, password, decision string) {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	form := url.Values{}
	// read takes in a page's hidden fields.
	read := func(page *http.Response, err error) {
		if err != nil {
			t.Fatal(err)
		}
		defer page.Body.Close()
		text, err := io.ReadAll(page.Body)
		if err != nil || page.StatusCode != http.StatusOK {
			t.Fatalf("%s gave %s: %s (%v)", page.Request.URL, page.Status, text, err)
		}
		for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(string(text), -1) {
			form.Set(field[1], html.UnescapeString(field[2]))
		}
	}
	origin, _, _ := strings.Cut(link, "/approvals/")
	read(browser.Get(link)) //nolint:bodyclose // read closes it
	form.Set("email", email)
	form.Set("password", password)
	read(browser.PostForm(origin+"/signin", form))                                         //nolint:bodyclose // read closes it
	read(browser.PostForm(link, url.Values{"csrf": form["csrf"], "decision": {decision}})) //nolint:bodyclose // read closes it
}
