//go:build !linux

package egress

import "net"

// hungUp reports false, because only Linux is asked whether a connection is closed.
func hungUp(net.Conn) bool { return false }
