package tools

// A Holder stands for one person or one agent, whatever their clients and tokens. A provider only compares holders,
// to bound what each has it keep open. The zero Holder is the project.
type Holder [2]string

// A NoRoomError refuses a call, unsent, because a provider keeps as much open as it may.
type NoRoomError struct {
	// Own is set if it is the holder's share that is full, and not the room that everyone shares.
	Own bool
	// Why is a clause for the caller, such as "all of your 12 processes are busy".
	Why string
}

func (e *NoRoomError) Error() string { return e.Why }

// NoRoom returns the Failure of a call for which there is no room.
func NoRoom(own bool, why string) error {
	return &Failure{Fate: Refused, Err: &NoRoomError{Own: own, Why: why}}
}
