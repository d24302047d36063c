package broker

// CancelVoidNow searches for void requests, as a change would have the broker do soon.
func (b *Broker) CancelVoidNow() { b.voids.search() }
