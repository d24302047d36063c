package egress

import (
	"crypto/tls"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// hungUp reports whether the kernel knows that a connection is closed. The
// transport learns of it only when its reading goroutine next runs.
func hungUp(conn net.Conn) (closed bool) {
	// There are two layers through an https proxy.
	for secured, ok := conn.(*tls.Conn); ok; secured, ok = conn.(*tls.Conn) {
		conn = secured.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Control(func(fd uintptr) {
		events := [1]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
		ready, _ := unix.Poll(events[:], 0)
		closed = ready > 0
	})
	return err != nil || closed
}
