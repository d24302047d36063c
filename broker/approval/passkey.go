package approval

import "slices"

// NeedsPasskey reports whether any of the demands asks for a passkey. Every approver must then confirm with one.
func NeedsPasskey(demands []Demand) bool {
	return slices.ContainsFunc(demands, func(d Demand) bool { return d.Passkey })
}

// NeedsPasskey reports whether each approval of the request must be confirmed with a passkey.
func (r *Request) NeedsPasskey() bool { return NeedsPasskey(r.Demands) }

// ConfirmedByPasskey is how the audit log says that an approval was confirmed with a passkey.
const ConfirmedByPasskey = "passkey"

// Confirmed returns ConfirmedByPasskey if the request has votes and each was confirmed so, and otherwise "".
func (r *Request) Confirmed() string {
	if len(r.Votes) == 0 || slices.ContainsFunc(r.Votes, func(v Vote) bool { return v.Passkey == "" }) {
		return ""
	}
	return ConfirmedByPasskey
}
