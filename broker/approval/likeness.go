package approval

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sketchLeaves is the most values that a sketch keeps.
const sketchLeaves = 256

// A Sketch is a call's arguments as a short list of hashed values, in the order of their paths' hashes.
// Of a large call it is a sample, which takes the same paths from each call.
type Sketch struct {
	leaves []leaf
	// horizon is the last path that it tells of.
	horizon uint64
	// whole covers every value, sampled or not.
	whole uint64
}

type leaf struct {
	path uint64
	// gist is the value, letter case, spacing and punctuation aside.
	value, gist uint32
}

// comparable reports whether other requests are compared with this one, which may be nil.
func (r *Request) comparable() bool { return r != nil && (!r.Status.Ended() || r.mayHaveRun()) }

// Sketch returns the sketch of a request, given its arguments. It is kept for as long as the request matters.
func (q *Queue) Sketch(id string, args []byte) Sketch {
	s, known := q.Sketched(id)
	if known {
		return s
	}
	s = sketch(q.seed, args)
	q.index.mu.Lock()
	defer q.index.mu.Unlock()
	if q.index.all[id].comparable() {
		q.index.sketches[id] = s
	}
	return s
}

// Sketched returns a request's sketch, if this process has made it.
func (q *Queue) Sketched(id string) (Sketch, bool) {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	s, known := q.index.sketches[id]
	return s, known
}

func sketch(seed maphash.Seed, args []byte) Sketch {
	s := Sketch{horizon: math.MaxUint64}
	walk(args, func(path, value []byte) {
		l := leafOf(seed, path, value)
		s.whole += maphash.Comparable(seed, l)
		if l.path > s.horizon {
			return
		}
		l.gist = gistOf(seed, value)
		s.leaves = append(s.leaves, l)
		if len(s.leaves) == 2*sketchLeaves {
			s.trim()
		}
	})
	s.trim()
	s.leaves = slices.Clone(s.leaves)
	return s
}

func (s *Sketch) trim() {
	slices.SortFunc(s.leaves, func(a, b leaf) int { return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.value, b.value)) })
	if len(s.leaves) > sketchLeaves {
		s.leaves = s.leaves[:sketchLeaves]
		s.horizon = s.leaves[sketchLeaves-1].path
	}
}

// leafOf leaves the gist at zero.
func leafOf(seed maphash.Seed, path, value []byte) leaf {
	return leaf{path: maphash.Bytes(seed, path), value: uint32(maphash.Bytes(seed, value))}
}

func gistOf(seed maphash.Seed, value []byte) uint32 {
	var gist maphash.Hash
	gist.SetSeed(seed)
	var letter [utf8.UTFMax]byte
	for _, r := range string(value) {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			_, _ = gist.Write(utf8.AppendRune(letter[:0], unicode.ToLower(r))) // documented never to fail
		}
	}
	return uint32(gist.Sum64())
}

// Compare reports whether two calls are nearly equal. They are if, letter case, spacing and punctuation
// aside, no value differs, or one does beside others that agree, or at most one in five does.
// The distance is 0 for the same call, and grows with the number of values that differ.
func (s Sketch) Compare(other Sketch) (distance int, near bool) {
	if s.whole != other.whole {
		distance++
	}
	total := 0
	changed := 0
	for a, b := s.upTo(other.horizon), other.upTo(s.horizon); len(a)+len(b) > 0; total++ {
		if len(a) == 0 || len(b) > 0 && b[0].path < a[0].path {
			a, b = b, a
		}
		paired := len(b) > 0 && a[0].path == b[0].path
		if !paired || a[0].value != b[0].value {
			distance++
		}
		if !paired || a[0].gist != b[0].gist {
			changed++
		}
		a = a[1:]
		if paired {
			b = b[1:]
		}
	}
	return distance, changed < total && changed <= max(1, total/5)
}

func (s Sketch) upTo(horizon uint64) []leaf {
	if i := slices.IndexFunc(s.leaves, func(l leaf) bool { return l.path > horizon }); i >= 0 {
		return s.leaves[:i]
	}
	return s.leaves
}

// Differing returns, sorted, the paths at which two calls' arguments differ, or a sample if there are over a hundred.
//
// It holds no list of either call's values. It sums their hashes in buckets,
// by path, and then looks only at the values in buckets whose sums differ.
func (q *Queue) Differing(a, b []byte) []string { return differing(q.seed, a, b) }

func differing(seed maphash.Seed, a, b []byte) (paths []string) {
	const (
		bytesPerBucket = 64
		mostBuckets    = 100
	)
	sums := make([]uint64, 1+(len(a)+len(b))/bytesPerBucket)
	bucket := func(l leaf) *uint64 { return &sums[l.path%uint64(len(sums))] }
	// both gives visit the values of a with the sign 1, and those of b with a sign that cancels it.
	both := func(visit func(path []byte, l leaf, sign uint64)) {
		walk(a, func(path, value []byte) { visit(path, leafOf(seed, path, value), 1) })
		walk(b, func(path, value []byte) { visit(path, leafOf(seed, path, value), math.MaxUint64) })
	}
	both(func(_ []byte, l leaf, sign uint64) { *bucket(l) += sign * maphash.Comparable(seed, l) })

	unequal := 0
	for i, sum := range sums {
		if sum != 0 {
			unequal++
		}
		if unequal > mostBuckets {
			sums[i] = 0
		}
	}
	byPath := map[string]uint64{}
	both(func(path []byte, l leaf, sign uint64) {
		if *bucket(l) != 0 {
			byPath[string(path)] += sign * maphash.Comparable(seed, l)
		}
	})
	for path, sum := range byPath {
		if sum != 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
