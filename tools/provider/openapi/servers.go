package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"gatehouse/internal/weburl"
)

// servers says where a spec's operations go.
type servers struct {
	// main is the spec's server and written the manifest's base_url. Either may be nil.
	main, written *url.URL
}

// A server is an address from the spec. Its URL is nil if that cannot be made absolute.
type server struct {
	url      *url.URL
	template string
}

func (im *importer) readServers(endpoints []endpoint, baseURL string) (s servers) {
	if baseURL != "" {
		s.written, _ = url.Parse(baseURL) // The manifest has checked it.
	}
	listed := im.serverList(im.root)
	if im.swagger {
		listed = []server{im.swaggerServer()}
	}
	for i := 0; len(listed) == 0 && i < len(endpoints); i++ {
		listed = im.ownServers(endpoints[i])
	}
	if len(listed) == 0 {
		listed = []server{im.server("/")}
	}
	s.main = bestServer(listed)
	return s
}

// bestServer returns the first usable server, or its https twin if the list has one.
func bestServer(listed []server) (first *url.URL) {
	for _, s := range listed {
		if s.url != nil && (first == nil || first.Scheme == "http" && s.url.Scheme == "https" && s.url.Host == first.Host) {
			first = s.url
		}
	}
	return first
}

func (s servers) learned() string {
	if s.main == nil {
		return ""
	}
	return s.main.String()
}

// of returns the server of an operation that lists its own, or "" for the API's base URL.
func (s servers) of(listed []server) (string, error) {
	if len(listed) == 0 || slices.ContainsFunc(listed, func(own server) bool { return own.url != nil && own.url.String() == s.learned() }) {
		return "", nil
	}
	own := bestServer(listed)
	switch {
	case s.written != nil && !weburl.SameOrigin(s.written, s.main) && !weburl.SameOrigin(own, s.main):
		return "", nil // The manifest's base_url has moved the API, so nothing goes to a host that the spec names.
	case own == nil:
		return "", fmt.Errorf("its server %.200q is not a whole address; give it a connector of its own, with that as base_url",
			listed[0].template)
	}
	return own.String(), nil
}

func (im *importer) ownServers(e endpoint) []server {
	if own := im.serverList(e.operation); len(own) > 0 {
		return own
	}
	return im.serverList(e.item)
}

// serverList returns an object's servers, with each variable at its default.
func (im *importer) serverList(owner object) (listed []server) {
	for _, n := range im.list(owner.at("servers")) {
		o := im.object(n)
		variables := im.object(o.at("variables"))
		fill := func(placeholder string) string { return im.serverVariable(variables, placeholder) }
		listed = append(listed, im.server(variable.ReplaceAllStringFunc(o.text("url"), fill)))
	}
	return listed
}

// serverVariable returns the default of a {variable}, or else its first listed value, or else the placeholder itself.
func (im *importer) serverVariable(variables object, placeholder string) string {
	v := im.object(variables.at(placeholder[1 : len(placeholder)-1]))
	values := append([]node{v.at("default")}, im.list(v.at("enum"))...)
	i := slices.IndexFunc(values, func(n node) bool { return !n.absent() })
	if i < 0 {
		return placeholder
	}
	im.spend(len(values[i].value) + memberCost*len(variables.Object))
	if im.stopped != nil {
		return placeholder
	}
	return values[i].text()
}

// swaggerServer takes what is left out from where the spec was found, and otherwise assumes https.
func (im *importer) swaggerServer() server {
	address := "/" + strings.TrimPrefix(im.root.text("basePath"), "/")
	host := strings.TrimSuffix(im.root.text("host"), "/")
	if host == "" {
		return im.server(address)
	}
	scheme := ""
	for _, n := range im.list(im.root.at("schemes")) {
		name := strings.ToLower(n.text())
		if name == "https" || name == "http" && scheme == "" {
			scheme = name
		}
	}
	if im.first.URL.Scheme == "http" && im.first.URL.Host == host {
		scheme = cmp.Or(scheme, "http")
	}
	if !strings.Contains(host, "://") {
		host = cmp.Or(scheme, "https") + "://" + host
	}
	return im.server(host + address)
}

func (im *importer) server(address string) server {
	s := server{template: address}
	if strings.HasPrefix(address, "//") && im.first.URL.Scheme == "file" {
		address = "https:" + address
	}
	u, err := im.first.URL.Parse(cmp.Or(strings.TrimSpace(address), "/"))
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && !variable.MatchString(address) {
		s.url = &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/"), RawPath: strings.TrimSuffix(u.RawPath, "/")}
	}
	return s
}
