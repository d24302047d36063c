package gatewaytest

import (
	"bufio"
	"net"
	"net/http"
	"time"
)

// Stall sends a request on a connection of its own, and reads the reply's headers and no more. A reply of
// over about 5 MB does not fit the system's buffers, so the server is left writing it until hangUp is called.
func Stall(t T, req *http.Request) (status int, hangUp func()) {
	t.Helper()
	conn, err := net.Dial("tcp", req.URL.Host)
	Check(t, err)
	hangUp = func() { _ = conn.Close() }
	t.Cleanup(hangUp)
	Check(t, conn.(*net.TCPConn).SetReadBuffer(16<<10))
	Check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	Check(t, req.Write(conn))
	reply, err := http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // closing it would read it
	Check(t, err)
	return reply.StatusCode, hangUp
}
