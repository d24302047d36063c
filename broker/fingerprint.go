package broker

import "io"

// fingerprint is equal for two calls only if they have the same caller, action and
// operation, account and credential, destination and arguments, in any key order.
// It is stored with held calls, so what goes into it must not change.
func (c *call) fingerprint() string {
	var operation []byte
	if c.item.source != nil {
		operation = c.item.source.Detail
	}
	args := func(w io.Writer) { _ = c.parsed.WriteCanonical(w) } // a digest takes every write
	return c.broker.key.DigestWritten("call", args, []byte(c.project.Project), []byte(c.session()), []byte(c.Method),
		[]byte(c.item.full), []byte(c.account.ID), []byte(c.account.Revision), []byte(c.connector.destination), operation)
}
