package throttle

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"gatehouse/internal/errkind"
)

func from(addr string) *http.Request { return &http.Request{RemoteAddr: addr} }

func TestWhichAddressesShareALimit(t *testing.T) {
	for _, tc := range []struct {
		first, second string
		shared        bool
	}{
		{first: "192.0.2.1:1", second: "192.0.2.1:2", shared: true},
		{first: "192.0.2.1:1", second: "[::ffff:192.0.2.1]:1", shared: true},
		{first: "192.0.2.1:1", second: "192.0.2.2:1"},
		{first: "[2001:db8::1]:1", second: "[2001:db8::ffff:2]:1", shared: true},
		{first: "[2001:db8::1]:1", second: "[2001:db8:0:1::1]:1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter := New(1, PeerAddr)
			if err := limiter.Admit(from(tc.first)); err != nil {
				t.Fatal(err)
			}
			err := limiter.Admit(from(tc.second))
			if errors.Is(err, errkind.ErrThrottled) != tc.shared {
				t.Errorf("%s after %s: got %v", tc.second, tc.first, err)
			}
			time.Sleep(61 * time.Second)
			if err := limiter.Admit(from(tc.second)); err != nil {
				t.Errorf("%s a minute later: got %v", tc.second, err)
			}
		})
	}
}

func TestACrowdOfAddressesNeitherFillsMemoryNorFreesABusyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := New(1, PeerAddr)
		busy := from("192.0.2.1:1")
		if err := limiter.Admit(busy); err != nil {
			t.Fatal(err)
		}
		for i := range 4 * maxRecent {
			if err := limiter.Admit(from(fmt.Sprintf("[2001:db8:%x::1]:1", i))); err != nil {
				t.Fatalf("address %d of the crowd: %v", i, err)
			}
			if i%1000 != 0 {
				continue
			}
			if err := limiter.Admit(busy); err == nil {
				t.Fatalf("the busy address was forgotten after %d others", i)
			}
		}
		if kept := len(limiter.recent) + len(limiter.older); kept > 2*maxRecent {
			t.Errorf("%d buckets are kept", kept)
		}
	})
}
