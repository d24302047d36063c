package manifest

import (
	"cmp"
	"regexp"
)

// keyInAddress matches a URL with a query, or with a step in its path that is long enough to be a key.
var keyInAddress = regexp.MustCompile(`\?.|://[^/]+/.*[\w=-]{20}`)

// PrivateWithoutAccount reports whether the connector may give private data although a call has no credential.
// That is so for a local program, and where the manifest itself may hold a key: in the address, or in a header.
func (c *Connector) PrivateWithoutAccount() bool {
	return c.Transport == "stdio" || len(c.Headers) > 0 || keyInAddress.MatchString(cmp.Or(c.URL, c.Endpoint, c.BaseURL))
}
