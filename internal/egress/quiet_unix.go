//go:build unix

package egress

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// socketIsQuiet asks the kernel whether nothing has come on a socket, not even its end. If something has, a byte of it is lost.
func socketIsQuiet(c net.Conn) (quiet, known bool) {
	if toProxy, ok := c.(*tls.Conn); ok {
		c = toProxy.NetConn()
	}
	socket, ok := c.(syscall.Conn)
	if !ok {
		return false, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false, true
	}
	err = raw.Control(func(fd uintptr) {
		var first [1]byte
		_, err := unix.Read(int(fd), first[:]) // Go's sockets do not block.
		quiet = errors.Is(err, unix.EAGAIN)
	})
	return err == nil && quiet, true
}
