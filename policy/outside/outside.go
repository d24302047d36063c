// Package outside finds the addresses among a call's arguments that lead outside its connector. A read that is given one can
// carry data to whoever owns that host. The package goes by the text alone: it must not resolve a name or open a connection.
//
// Programs disagree on how to read an odd URL. So only a plainly written host can be inside, and any other counts as outside.
package outside

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"gatehouse/internal/rawjson"
)

// MaxHosts is how many hosts are told apart in one call.
const MaxHosts = 20

// Unknown stands for the hosts past MaxHosts, and for an address whose host cannot be told.
const Unknown = "?"

// maxEmbedded bounds the nesting of JSON that is given as text, and maxLayers how often such text may hold more of it.
const (
	maxEmbedded = 128
	maxLayers   = 2
)

// A Home is where a connector is. The zero value is that of one with no address, for which every host is outside.
type Home struct {
	// domain is the registrable domain. It is "" for an IP address or a name such as localhost, which has only its own host and port.
	domain, host string
}

// HomeOf returns the home of a connector with this address. Anything but an http or https URL gives the zero Home.
func HomeOf(address string) Home {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return Home{}
	}
	home := Home{host: hostAt(u.Host)}
	if _, err := netip.ParseAddr(u.Hostname()); err != nil {
		home.domain, _ = publicsuffix.EffectiveTLDPlusOne(strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")))
	}
	return home
}

// has reports whether a host, as hostAt returns it, is inside.
func (h Home) has(host string) bool {
	if host == h.host {
		return true
	}
	name, port, _ := strings.Cut(host, ":")
	if h.domain == "" || !isPlainName(name) || !isDigits(port) {
		return false
	}
	// A name under the domain may belong to someone else, as a bucket under amazonaws.com does.
	domain, _ := publicsuffix.EffectiveTLDPlusOne(name)
	return domain == h.domain || domain != "" && domain == siteOf(h.domain)
}

// siteOf returns the domain of a vendor's own site, for the few whose server is in another. It is "" for any other domain.
// People give such a server links to that site all day, and they reach nobody whom its own domain would not.
func siteOf(serverDomain string) string {
	switch serverDomain {
	case "atlassian.com":
		return "atlassian.net"
	case "githubcopilot.com":
		return "github.com"
	case "notion.com":
		return "notion.so"
	case "sentry.dev":
		return "sentry.io"
	}
	return ""
}

// Hosts returns the distinct outside hosts that the arguments name, in order. Marked has the names of
// the properties that the action's schema describes as addresses. It allocates nothing for most calls that have none.
func (h Home) Hosts(args rawjson.Node, marked map[string]bool) []string {
	f := finder{home: h, marked: marked}
	f.walk(args, false, 0)
	return f.hosts
}

// A finder is the state of one search.
type finder struct {
	home   Home
	marked map[string]bool
	hosts  []string
}

// walk searches a value. Named is set within a member whose name or schema calls it an address. Layers counts the texts that it was in.
func (f *finder) walk(value rawjson.Node, named bool, layers int) {
	switch value.Kind() {
	case '{':
		for key, member := range value.Members() {
			f.search(key, false)
			f.walk(member, named || f.marked[key] || NamesAddress(key), layers)
		}
	case '[':
		for _, element := range value.Elements() {
			f.walk(element, named, layers)
		}
	case '"':
		text := value.Text()
		inner := embedded(text)
		if inner.Exists() && layers < maxLayers {
			f.walk(inner, named, layers+1)
		} else {
			f.search(text, named)
		}
	}
}

// embedded returns the JSON object or list that a text is, which many servers read as such. It is the zero Node for any other text.
func embedded(text string) rawjson.Node {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return rawjson.Node{}
	}
	node, err := rawjson.Parse(rawjson.ShareBytes(text), maxEmbedded)
	if err != nil {
		return rawjson.Node{}
	}
	return node
}

// search adds the hosts in a text, if that is an address or stands under a name for one.
func (f *finder) search(text string, named bool) {
	text = strings.TrimLeftFunc(text, isWrapping)
	host, isURL := hostOfURL(text)
	if isURL {
		f.add(host)
		f.addInnerURLs(text)
	}
	if !named {
		return
	}
	if runsCode(text) {
		f.add(Unknown)
	}
	if !isURL {
		f.addInnerURLs(text)
	}
	f.addBareHosts(text)
}

// addInnerURLs adds the host of each URL within a text. A text may list several, and one address may lead on to another.
func (f *finder) addInnerURLs(text string) {
	for !f.full() {
		before, after, found := strings.Cut(text, "://")
		if !found {
			return
		}
		if host, isURL := hostOfURL(text[schemeStart(before):]); isURL {
			f.add(host)
		}
		text = after
	}
}

// addBareHosts adds the hosts that are written without a scheme, as in "example.com/page".
func (f *finder) addBareHosts(text string) {
	if !hasScheme(text) && strings.ContainsFunc(text, isLineBreak) {
		f.addBareHosts(withoutLineBreaks(text))
	}
	for word := range strings.FieldsSeq(text) {
		host := hostAt(word)
		if !f.full() && !hasScheme(word) && looksLikeHost(host) {
			f.add(host)
		}
	}
}

func (f *finder) full() bool { return len(f.hosts) > MaxHosts }

func (f *finder) add(host string) {
	if f.full() || f.home.has(host) || slices.Contains(f.hosts, host) {
		return
	}
	if len(f.hosts) == MaxHosts {
		host = Unknown
	}
	f.hosts = append(f.hosts, strings.Clone(host)) // It must not keep the arguments in memory.
}
