package visible

import (
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
	keycap     = '\u20e3'
	blackFlag  = '\U0001f3f4'
	// maxJoined is the most emoji that any sequence joins.
	maxJoined = 4
)

// flagTags follow a black flag to make those of England, Scotland and Wales. They are the only
// tag sequences that UTS #51 recommends (ED-14a, annex C), and any other could carry unseen text.
var flagTags = [...]string{
	"\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	"\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	"\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

// knownEmoji holds each of variationBases and of joinedEmoji.
var knownEmoji = sync.OnceValue(func() map[string]bool {
	known := map[string]bool{}
	for _, base := range variationBases {
		known[string(base)] = true
	}
	for sequence := range strings.FieldsSeq(joinedEmoji) {
		known[sequence] = true
	}
	return known
})

// restOfEmoji returns how many bytes at the start of rest, which begins
// with a hidden character, complete the emoji that before ends with. It is 0 if none do.
func restOfEmoji(before, rest string) int {
	base, baseSize := utf8.DecodeLastRuneInString(before)
	r, size := utf8.DecodeRuneInString(rest)
	if base < utf8.RuneSelf {
		isKeycap := strings.ContainsRune("#*0123456789", base) && r == emojiStyle && firstRune(rest[size:]) == keycap // ED-14c
		if isKeycap {
			return size
		}
		return 0
	}
	if base == blackFlag {
		for _, tags := range flagTags {
			if strings.HasPrefix(rest, tags) {
				return len(tags)
			}
		}
	}
	if r == joiner || r == emojiStyle {
		if n := restOfJoinedEmoji(before, rest); n > 0 {
			return n
		}
	}
	if (r == textStyle || r == emojiStyle) && knownEmoji()[before[len(before)-baseSize:]] { // ED-8a and ED-9a
		return size
	}
	return 0
}

// restOfJoinedEmoji is restOfEmoji for a whole sequence of joined emoji (UTS #51, ED-16).
func restOfJoinedEmoji(before, rest string) int {
	base, size := utf8.DecodeLastRuneInString(before)
	if isSkinTone(base) {
		before = before[:len(before)-size]
		base, size = utf8.DecodeLastRuneInString(before)
	}
	if lastRune(before[:len(before)-size]) == joiner {
		return 0
	}
	sequence := utf8.AppendRune(make([]byte, 0, maxJoined*utf8.UTFMax), base)
	after := strings.TrimPrefix(rest, string(emojiStyle))
	count := 1
	for ; firstRune(after) == joiner; count++ {
		if count == maxJoined {
			return 0
		}
		after = after[utf8.RuneLen(joiner):]
		base, size = utf8.DecodeRuneInString(after)
		sequence = utf8.AppendRune(sequence, base)
		after = after[size:]
		modifier, size := utf8.DecodeRuneInString(after)
		if modifier == emojiStyle || isSkinTone(modifier) {
			after = after[size:]
		}
	}
	if count == 1 || !knownEmoji()[string(sequence)] {
		return 0
	}
	return len(rest) - len(after)
}

func isSkinTone(r rune) bool { return 0x1f3fb <= r && r <= 0x1f3ff }
