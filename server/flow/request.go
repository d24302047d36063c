// Package flow bounds what an HTTP exchange can make the server hold, and for how long: it counts a
// request and its reply on the caller's memory lease, and gives up on a client that stops reading.
// The endpoint, the REST API and the pages all use it. It knows nothing of what they serve.
package flow

import (
	"net/http"
	"net/netip"

	"gatehouse/internal/httperr"
	"gatehouse/internal/memory"
)

const (
	// openCost is the memory that any open request holds: its goroutines' stacks and its connection's buffers.
	openCost = 44 << 10
	// headerCost is what a header holds besides its text.
	headerCost = 128
	// formSize is the most that is read of a body which has no memory.Cost of its own.
	formSize = 64 << 10
)

// RetryAfter is the seconds that a client is asked to wait when there is no memory for its request.
const RetryAfter = "2"

// AddressOwner names the share of memory for the requests from an address that have no credential.
func AddressOwner(address netip.Addr) memory.Owner {
	const notAProject = "an address" // A project's name has no space.
	return memory.Owner{notAProject, address.String()}
}

// Admit reserves memory for an open request, its headers and a small body. It does not wait if there is none.
func Admit(lease *memory.Lease, r *http.Request) error {
	size := openCost + len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += headerCost + len(name) + len(value)
		}
	}
	form := min(r.ContentLength, formSize)
	if form < 0 {
		form = formSize
	}
	return lease.TakeNow(int64(size) + form)
}

// Refuse answers, in plain text, a request that the memory budget has refused.
func Refuse(w http.ResponseWriter, why error) {
	w.Header().Set("Retry-After", RetryAfter)
	http.Error(w, "There is no room for this request: "+why.Error()+". Wait a few seconds and try again.", httperr.Of(why).Status)
}
