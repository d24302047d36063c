//go:build !unix

package egress

import "net"

// socketIsQuiet does not know, because only Unix is asked about a socket without waiting.
func socketIsQuiet(net.Conn) (quiet, known bool) { return false, false }
