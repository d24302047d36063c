package web

import (
	"bytes"
	"crypto/rand"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"gatehouse/internal/visible"
	"gatehouse/policy"
)

// frame is what the layout gets. A page's template defines "title" and "main",
// and finds its own view in Page.
type frame struct {
	// Person is nil, and CSRF empty, unless the browser is signed in.
	Person *policy.Caller
	CSRF   string
	// Here is the page's own path and query.
	Here string
	// Next is where the person who signs in after a sign-out here is led.
	Next string
	// Once is a random value, by which a form that is sent twice is known.
	Once string
	// Menu is nil on the pages that stand outside the console, such as consent.
	Menu *menu
	// Zone is the reader's time zone.
	Zone *time.Location
	Page any
}

// A lazyTemplate is parsed when its page is first shown. Parsed ones are much of a small heap, which every collection traces.
type lazyTemplate func() *template.Template

func pageTemplates() map[string]lazyTemplate {
	names, _ := fs.Glob(files, "templates/*.page.html") // fails only on a bad pattern
	pages := map[string]lazyTemplate{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".page.html")] = sync.OnceValue(func() *template.Template { return parsePage(name) })
	}
	return pages
}

func parsePage(name string) *template.Template {
	return template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"plain":     visible.Text,
		"text":      markedLine,
		"lines":     markedLines,
		"person":    func(name string) template.HTML { return markedLine(strings.TrimPrefix(name, "user:")) },
		"relative":  humanize.Time,
		"lastUsed":  lastUsed,
		"count":     func(n int) string { return humanize.Comma(int64(n)) },
		"start":     cloneStart,
		"lineEnd":   func() string { return "\n" },
		"notGiven":  func() template.HTML { return `<span class="literal">not given</span>` },
		"diff":      markedDiff,
		"largePart": func() template.HTML { return largePartMark },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/passkey.html", name))
}

// A largeView has a part that may be too large to build in memory. Its template says {{largePart}} where that goes.
type largeView interface {
	// writeLargePart can fail only as its writer does.
	writeLargePart(io.Writer)
}

// largePartMark cannot come from anyone's text, in which "<" is escaped.
const largePartMark = "<!--large part-->"

// render writes a whole page or none of it: nobody may decide on half a page.
func (p *Pages) render(v *visit, status int, name string, view any) {
	f := frame{Here: v.r.URL.RequestURI(), Next: "/", Once: rand.Text(), Zone: v.zone(), Page: view}
	// Signing out at a client's request, or at a held call that is someone else's, is done to go on as another person.
	if name == "consent" || name == "error" && strings.HasPrefix(v.r.URL.Path, approvalsPath) {
		f.Next = f.Here
	}
	if v.session != nil {
		f.Person = v.session.Person
		f.CSRF = p.csrfToken(v.session.Secret)
		f.Menu = p.menu(v, name)
	}
	var page bytes.Buffer
	if err := p.templates[name]().Execute(&page, f); err != nil {
		status, text := p.explain(v, err)
		http.Error(v.w, text, status)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	// Writes fail only when the browser has gone.
	large, isLarge := view.(largeView)
	at := bytes.Index(page.Bytes(), []byte(largePartMark))
	if isLarge && at >= 0 {
		_, _ = v.w.Write(page.Next(at))
		page.Next(len(largePartMark))
		large.writeLargePart(v.w)
	}
	_, _ = page.WriteTo(v.w)
}
