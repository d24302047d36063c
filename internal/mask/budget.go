package mask

import "sort"

// This file shares out the room in an object or a list. Every item first gets a
// little, so that no value can push out a later one. The longest share the rest equally.

const (
	// maxKeys is how many members of one object are kept.
	maxKeys = 256
	// leastRoom is what a name or a value is never shortened below. An address or an id fits in it.
	leastRoom = 48
	// countRoom holds the count of the items that were left out.
	countRoom = 32
	// leastObjects is how many long objects a list keeps. A few that are nearly whole say more than many scraps.
	leastObjects = 8
)

// A budget is the room in one object or list, and the items that it is given to.
type budget struct {
	room     int
	isObject bool
	items    []item
	// omitted counts the items after those.
	omitted int
	// least is the room that the items take when they are as short as they can be made.
	least int
}

// add keeps an item if it can be made to fit, and counts it otherwise.
func (b *budget) add(it item) {
	if b.omitted > 0 || b.isObject && len(b.items) == maxKeys {
		b.omitted++
		return
	}
	b.items = append(b.items, it)
	b.least += b.cost(it, leastRoom)
	if b.least+len("]") > b.room {
		b.dropLast()
	}
}

func (b *budget) dropLast() {
	last := len(b.items) - 1
	b.least -= b.cost(b.items[last], leastRoom)
	b.items = b.items[:last]
	b.omitted++
}

// share returns the most that each name or value may take. Call it after the last add.
func (b *budget) share() int {
	free := b.room - len("]")
	if b.omitted > 0 {
		free -= countRoom
	}
	for len(b.items) > 0 && b.least > free {
		b.dropLast()
	}
	overflows := func(share int) bool {
		total := 0
		for _, it := range b.items {
			total += b.cost(it, share)
		}
		return total > free
	}
	if !overflows(b.room) {
		return b.room
	}
	return max(sort.Search(b.room, overflows)-1, leastRoom)
}

// cost is the room that an item takes with the comma or bracket before it.
func (b *budget) cost(it item, share int) int {
	cost := len(",") + b.roomFor(it, share)
	if b.isObject {
		cost += min(it.name.size, share) + len(":")
	}
	return cost
}

// roomFor is the room for an item's value.
func (b *budget) roomFor(it item, share int) int {
	switch {
	case it.role == secret:
		share = len(maskedValue)
	case !b.isObject && isContainer(it.value.text):
		share = max(share, b.room/leastObjects)
	}
	return min(it.value.size, share)
}

// lostKeys reports whether more room would have kept more keys.
func (b *budget) lostKeys() bool { return b.isObject && b.omitted > 0 && len(b.items) < maxKeys }

func isContainer(value []byte) bool { return value[0] == '{' || value[0] == '[' }
