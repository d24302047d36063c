package gatewaytest

import (
	"io"
	"net/http"
	"strings"
)

// A Response is an HTTP response, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string

	request *http.Request
}

// Do sends one request with no cookies, and follows no redirect.
func Do(t T, req *http.Request) Response {
	t.Helper()
	return send(t, newHTTPClient(), req)
}

// newHTTPClient keeps no connections, so none is found dead after a restart.
func newHTTPClient() *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: Trusting()},
		Timeout:       Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// NewRequest returns a request that ends with the test.
func NewRequest(t T, method, url, body string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Check(t, err)
	return req
}

func send(t T, client *http.Client, req *http.Request) Response {
	t.Helper()
	response, err := try(client, req)
	Check(t, err)
	return response
}

func try(client *http.Client, req *http.Request) (Response, error) {
	resp, err := client.Do(req)
	if err != nil {
		return Response{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return Response{Status: resp.StatusCode, Header: resp.Header, Body: string(body), request: resp.Request}, err
}
