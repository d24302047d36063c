package server

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the addresses whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// ParseProxies reads addresses and CIDR ranges.
func ParseProxies(entries []string) (proxies Proxies, _ error) {
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		prefix, err := netip.ParsePrefix(entry)
		addr, addrErr := netip.ParseAddr(entry)
		if addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is neither an address nor a range: write it like 127.0.0.1 or 10.0.0.0/24", entry)
		}
		if prefix.Bits() == 0 {
			return nil, fmt.Errorf("--trusted-proxies: %s would let every client choose its own address: list only your proxies", entry)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}

// ClientAddr returns the address of the nearest hop that is not one of the proxies. Each proxy appends its
// peer to X-Forwarded-For, so the header is read from the right. Whatever is further left came from the
// client, and may be false.
func (p Proxies) ClientAddr(r *http.Request) netip.Addr {
	client := parseHop(r.RemoteAddr)
	rest := strings.Join(r.Header["X-Forwarded-For"], ",")
	for p.has(client) {
		comma := strings.LastIndexByte(rest, ',')
		next := parseHop(strings.TrimSpace(rest[comma+1:]))
		if !next.IsValid() {
			break
		}
		client = next
		rest = rest[:max(comma, 0)]
	}
	return client
}

func (p Proxies) has(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(addr) })
}

// parseHop reads an address with or without a port. It returns the zero address for anything else.
func parseHop(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
