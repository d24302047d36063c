package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// rowsAtOnce keeps a page quick however long its list is.
const rowsAtOnce = 50

// A window is the part of a list that a page shows.
type window struct {
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are links, or "".
	Previous, Next string
}

// paginate returns the rows from the position that the query has under key.
func paginate[Row any](rows []Row, query url.Values, key string) ([]Row, window) {
	return paginateBy(rows, query, key, rowsAtOnce)
}

// paginateBy is paginate for a page of another size.
func paginateBy[Row any](rows []Row, query url.Values, key string, size int) ([]Row, window) {
	w := windowOf(len(rows), query, key, size)
	return rows[w.First-1 : w.Last], w
}

// windowOf is paginateBy for a list of which only the length is known.
func windowOf(total int, query url.Values, key string, size int) window {
	from, _ := strconv.Atoi(query.Get(key))
	if from < 0 || from >= total {
		from = 0
	}
	w := window{First: from + 1, Last: min(from+size, total), Total: total}
	link := func(from int) string {
		moved, _ := url.ParseQuery(query.Encode())
		moved.Set(key, strconv.Itoa(from))
		return "?" + moved.Encode() + "#" + key
	}
	if from > 0 {
		w.Previous = link(max(from-size, 0))
	}
	if w.Last < w.Total {
		w.Next = link(w.Last)
	}
	return w
}

// A search holds words, each of which must be somewhere in a row.
type search []string

func newSearch(text string) search {
	words := strings.Fields(strings.ToLower(text))
	return words[:min(len(words), 16)]
}

func (s search) finds(texts ...string) bool {
	if len(s) == 0 {
		return true
	}
	row := strings.ToLower(strings.Join(texts, " "))
	for _, word := range s {
		if !strings.Contains(row, word) {
			return false
		}
	}
	return true
}

// without returns the words that are in none of the texts.
func (s search) without(texts ...string) search {
	row := strings.ToLower(strings.Join(texts, " "))
	return slices.DeleteFunc(slices.Clone(s), func(word string) bool { return strings.Contains(row, word) })
}
