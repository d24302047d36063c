package store_test

import (
	"testing"

	"gatehouse/internal/store"
)

func TestOnlyLittleRoomIsLow(t *testing.T) {
	const gib = 1 << 30
	for space, low := range map[store.Space]bool{
		{Free: 50 * gib, Total: 333 * gib}: false,
		{Free: 4 * gib, Total: 333 * gib}:  true,
		{Free: 3 * gib, Total: 10 * gib}:   false,
		{Free: 1 * gib, Total: 10 * gib}:   true,
		{}:                                 false,
		{Full: true}:                       true,
	} {
		if space.Low() != low {
			t.Errorf("%+v: Low is %t", space, !low)
		}
	}
}
