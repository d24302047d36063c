package broker

import (
	"reflect"
	"testing"
	"time"

	"gatehouse/internal/rawjson"
)

// fill gives every exported field of data in v a value other than zero.
func fill(v reflect.Value, depth int) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	case reflect.Uint8:
		v.SetUint('7')
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth)
	case reflect.Slice:
		if depth < 3 { // A rawjson.Object holds objects.
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), depth+1)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1_800_000_000, 0).UTC()))
			return
		}
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i), depth)
			}
		}
	case reflect.Func, reflect.Interface:
	default:
		panic("fill does not know the type " + v.Type().String())
	}
}

func TestEveryFieldOfARequestAndItsCallerReachesAnotherReplica(t *testing.T) {
	var sent round
	fill(reflect.ValueOf(&sent).Elem(), 0)
	peer := *sent.Request.Peer
	peer.Until = t.Context()
	peer.Notify = func(string, rawjson.Object) {}
	live := *sent.Request
	live.Cancelled = t.Context()
	live.Peer = &peer

	encoded, err := encodeRound(sent.Caller, &live)
	if err != nil {
		t.Fatal(err)
	}
	arrived, err := decodeRound(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(sent, arrived) {
		t.Errorf("sent %+v %+v %+v\nbut got %+v %+v %+v",
			sent.Caller, sent.Request, sent.Request.Peer, arrived.Caller, arrived.Request, arrived.Request.Peer)
	}
}
