package chaos

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/internal/testenv"
)

// A proxy carries TCP connections to one loopback address, and can spoil them.
type proxy struct {
	address, target string
	// delay holds up each piece of data.
	delay atomic.Int64
	// deaf drops the target's replies, so that a request takes effect and its sender never hears.
	deaf atomic.Bool
	// down closes each new connection at once.
	down atomic.Bool

	mu   sync.Mutex
	open map[net.Conn]bool
}

func newProxy(t *testing.T, target string) *proxy {
	t.Helper()
	p := &proxy{address: testenv.Address(t), target: target, open: map[net.Conn]bool{}}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close(); p.cut() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(near)
		}
	}()
	return p
}

func (p *proxy) carry(near net.Conn) {
	defer near.Close()
	if p.down.Load() {
		return
	}
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.open[near], p.open[far] = true, true
	p.mu.Unlock()

	go p.pump(far, near, false)
	p.pump(near, far, true)

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, near)
	delete(p.open, far)
}

func (p *proxy) pump(to, from net.Conn, replies bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	spoilt := false
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		// TCP never delivers what follows a gap.
		spoilt = spoilt || replies && p.deaf.Load()
		if spoilt {
			continue
		}
		time.Sleep(time.Duration(p.delay.Load()))
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// cut closes every connection, with whatever is on its way.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		conn.Close()
	}
}
