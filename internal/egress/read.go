package egress

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// A peer can declare any length. So no more than trustedHint bytes are allocated
// ahead, or trustedGrowth times what has arrived if that is more.
const (
	trustedHint   = 1 << 20
	trustedGrowth = 8
)

// ErrTooLarge means that a body is over its limit.
var ErrTooLarge = errors.New("too large")

// ReadAll reads r to its end, or fails with ErrTooLarge past limit bytes.
// sizeHint is the declared length, or negative if there is none; one over the
// limit is refused unread.
func ReadAll(r io.Reader, sizeHint, limit int64) (data []byte, err error) {
	if sizeHint <= limit {
		data, err = readHinted(io.LimitReader(r, limit+1), sizeHint)
	}
	if sizeHint > limit || int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	return data, err
}

// readHinted is io.ReadAll with fewer allocations where the size is as declared.
func readHinted(r io.Reader, sizeHint int64) (data []byte, err error) {
	if sizeHint <= 0 {
		return io.ReadAll(r)
	}
	for int64(len(data)) <= sizeHint {
		if len(data) == cap(data) {
			// With room for one byte more, a body of the declared length is seen to end.
			trusted := max(trustedHint, trustedGrowth*int64(len(data)))
			data = append(make([]byte, 0, min(sizeHint+1, trusted)), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(data), r))
}
