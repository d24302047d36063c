package egress

import (
	"net"
	"net/netip"
	"net/url"
	"strings"

	"gatehouse/internal/weburl"
)

// Scope says which private addresses a client may reach. The zero Scope reaches
// public addresses only, and an entry that does not parse allows nothing.
type Scope struct {
	// Declared holds URLs from the manifest. Their hostnames may be private, at
	// any port.
	Declared []string
	// Allow holds hosts, host:port pairs and CIDR ranges.
	Allow []string
}

// host is a name as it is compared. An empty port stands for any.
type host struct{ name, port string }

func newHost(name, port string) host {
	return host{name: weburl.LowerHost(strings.TrimSuffix(name, ".")), port: port}
}

func hostOf(u *url.URL) host {
	port := u.Port()
	switch {
	case port != "":
	case u.Scheme == "https":
		port = "443"
	default:
		port = "80"
	}
	return newHost(u.Hostname(), port)
}

func (h host) covers(target host) bool {
	return h.name != "" && h.name == target.name && (h.port == "" || h.port == target.port)
}

func (s Scope) parse() (hosts []host, ranges []netip.Prefix) {
	for _, declared := range s.Declared {
		u, err := url.Parse(declared)
		if err == nil {
			hosts = append(hosts, newHost(u.Hostname(), ""))
		}
	}
	for _, entry := range s.Allow {
		prefix, isRange := parseRange(entry)
		if isRange {
			ranges = append(ranges, prefix)
		} else {
			hosts = append(hosts, parseHost(entry))
		}
	}
	return hosts, ranges
}

// parseRange reads a CIDR range, or one address as a range of one.
func parseRange(entry string) (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(entry)
	if err == nil {
		return prefix, true
	}
	addr, err := netip.ParseAddr(strings.Trim(entry, "[]"))
	return netip.PrefixFrom(addr, addr.BitLen()), err == nil
}

// parseHost reads a name with or without a port.
func parseHost(entry string) host {
	name, port, err := net.SplitHostPort(entry)
	if err != nil {
		return newHost(entry, "")
	}
	return newHost(name, port)
}

// isPublic reports whether addr is ordinary global unicast. IPv6 forms that
// carry an IPv4 address (mapped, NAT64, 6to4, Teredo) are not. The ranges are from
// IANA's special-purpose address registries (RFC 6890).
func isPublic(addr netip.Addr) bool {
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !within("2000::/3") {
		return false
	}
	for _, special := range [...]string{
		"0.0.0.0/8",       // this network
		"100.64.0.0/10",   // carrier-grade NAT
		"192.0.0.0/24",    // protocol assignments
		"192.0.2.0/24",    // documentation
		"192.88.99.0/24",  // 6to4 relays
		"198.18.0.0/15",   // benchmarking
		"198.51.100.0/24", // documentation
		"203.0.113.0/24",  // documentation
		"240.0.0.0/4",     // reserved
		"2001::/23",       // protocol assignments, Teredo among them
		"2001:db8::/32",   // documentation
		"2002::/16",       // 6to4
		"3fff::/20",       // documentation
	} {
		if within(special) {
			return false
		}
	}
	return true
}
