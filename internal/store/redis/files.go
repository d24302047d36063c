package redis

import "net/url"

// Files returns the files that a connection to an address reads: the one that lets someone in,
// and those that say whom to trust. Some of the paths may be empty.
func Files(address string) (secret, public []string) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, nil
	}
	parameters := parsed.Query()
	return []string{parameters.Get("key_file")}, []string{parameters.Get("cert_file"), parameters.Get("ca_file")}
}
