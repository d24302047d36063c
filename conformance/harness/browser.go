package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// A Browser is a tab of headless Chromium that can reach only 127.0.0.1 and localhost.
type Browser struct {
	// Context is the tab, for chromedp.
	Context context.Context
	t       gatewaytest.T
	console *console
}

// NewBrowser starts the Chromium that $CHROMIUM names, or the one on PATH.
func NewBrowser(t gatewaytest.T) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium(t)), chromedp.StartTimeout(gatewaytest.Patience), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it does not start as root otherwise
	}
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	gatewaytest.Check(t, chromedp.Do(ctx))
	return &Browser{ctx, t, watchConsole(ctx)}
}

func chromium(t gatewaytest.T) string {
	t.Helper()
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	testenv.Missing(t, "Chromium")
	return ""
}

func run[V any](b *Browser, action chromedp.Action[V]) V {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, gatewaytest.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	gatewaytest.Check(b.t, err)
	return value
}

// Open loads a URL.
func (b *Browser) Open(link string) {
	b.t.Helper()
	run(b, chromedp.Navigate(link))
}

// Type types into the field of this name.
func (b *Browser) Type(field, text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS("[name='"+field+"']"), text))
}

// Press clicks what a CSS selector finds, and waits for the page that it leads to.
func (b *Browser) Press(selector string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.Context, gatewaytest.Patience)
	defer cancel()
	for {
		_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
		// The browser refuses an element that a live page has replaced since it was found. Nothing has been clicked then.
		if _, refused := errors.AsType[*cdproto.Error](err); !refused || ctx.Err() != nil {
			gatewaytest.Check(b.t, err)
			return
		}
	}
}

// PressTwice presses a form's button as an impatient person does on a slow link. The first press reaches
// the server, and its answer, with any cookie that it sets, never reaches the browser. The second is Press.
func (b *Browser) PressTwice(selector string) {
	b.t.Helper()
	form := gatewaytest.Decode[map[string]string](b.t, b.Script(fmt.Sprintf(`(button => JSON.stringify({
		action: button.form.getAttribute("action") ? new URL(button.form.getAttribute("action"), location).href : location.href,
		origin: location.origin,
		body: new URLSearchParams(new FormData(button.form, button)).toString(),
	}))(document.querySelector(%q))`, selector)))
	// The page is told of the first press, as it would be. Otherwise a live page would load itself again, and lose the button.
	b.Script(`dispatchEvent(new Event("submit"))`)
	stored, err := chromedp.Call(b.Context, network.GetCookies, network.GetCookiesParams{URLs: []string{form["action"]}})
	gatewaytest.Check(b.t, err)
	req := gatewaytest.NewRequest(b.t, http.MethodPost, form["action"], form["body"])
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Origin", form["origin"])
	for _, cookie := range stored.Cookies {
		req.Header.Add("Cookie", cookie.Name+"="+cookie.Value)
	}
	if first := gatewaytest.Do(b.t, req); first.Status >= http.StatusBadRequest {
		b.t.Fatalf("the first press of %s: %d %s", selector, first.Status, first.Body)
	}
	b.Press(selector)
}

// SignIn fills in and sends the sign-in form that the tab shows.
func (b *Browser) SignIn(email, password string) {
	b.t.Helper()
	b.Type("email", email)
	b.Type("password", password)
	b.Press("form:has([name=password]) button")
}

// Text returns what the page shows.
func (b *Browser) Text() string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("document.body.innerText"))
}
