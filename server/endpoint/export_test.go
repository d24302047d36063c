package endpoint

import (
	"net/http"
	"sync/atomic"
)

// CountSDKRequests returns a count of the requests that reach the SDK's handler. It must be called before e serves any.
func (e *Endpoint) CountSDKRequests() *atomic.Int64 {
	var count atomic.Int64
	sdk := e.sdk
	e.sdk = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		sdk.ServeHTTP(w, r)
	})
	return &count
}
