package approval

import (
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
)

func TestOnlyLetterCaseSpacingAndKeyOrderLeaveCallsAlike(t *testing.T) {
	key := seal.NewRandom()
	const original = `{"to":"cy@example.com","text":"Été is near.","ids":[1,2]}`
	for other, alike := range map[string]bool{
		original: true,
		`{"ids":[1, 2],"text":" éTÉ  is\r\nnear.\u00a0","to":"CY@example.com"}`: true,
		`{"to":"di@example.com","text":"Été is near.","ids":[1,2]}`:             false,
		`{"to":"cy@example.com","text":"Été is near!","ids":[1,2]}`:             false,
		`{"to":"cy@example.com","text":"Été is near.","ids":[12]}`:              false,
		`{"to":"cy@example.com","text":"Été is near.","ids":[2,1]}`:             false,
		`{"to":"cy@example.com","text":"Été is near.","ids":["1","2"]}`:         false,
		`{"to":"cy@example.com","text":"Été is near."}`:                         false,
	} {
		got := LikenessOf(key, rawjson.Checked([]byte(other))) == LikenessOf(key, rawjson.Checked([]byte(original)))
		if got != alike {
			t.Errorf("%s is taken to be alike: %t, want %t", other, got, alike)
		}
	}
}
