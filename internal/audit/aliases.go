package audit

import "gatehouse/internal/mask"

// Span is [mask.Span], under the name that the broker still uses.
type Span = mask.Span

// MaskText is [mask.Text], under the name that the broker still uses.
func MaskText(text string, room int, secrets mask.Finder) string {
	return mask.Text(text, room, secrets)
}
