package approval

import (
	"bufio"
	"io"
	"unicode"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
)

// LikenessOf returns a digest that is equal for two calls' arguments if they differ only in letter case, spacing and key order.
func LikenessOf(key *seal.Key, args rawjson.Node) string {
	return key.DigestWritten("likeness", func(digest io.Writer) {
		w := bufio.NewWriterSize(digest, 512)
		writeFolded(w, args)
		_ = w.Flush() // A digest takes every write.
	})
}

// writeFolded writes a value with its texts in lower case and without their spaces. It leaves errors to the writer's Flush.
func writeFolded(w *bufio.Writer, value rawjson.Node) {
	const end = 0xff // No UTF-8 text has this byte.
	_ = w.WriteByte(byte(value.Kind()))
	switch value.Kind() {
	case '{':
		for _, member := range value.SortedMembers() {
			_, _ = w.WriteString(member.Name)
			_ = w.WriteByte(end)
			writeFolded(w, member.Value)
		}
	case '[':
		for _, element := range value.Elements() {
			writeFolded(w, element)
		}
	default:
		for _, r := range value.Text() {
			if !unicode.IsSpace(r) {
				_, _ = w.WriteRune(unicode.ToLower(r))
			}
		}
	}
	_ = w.WriteByte(end)
}
