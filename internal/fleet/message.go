package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const receiptTopic = "receipt"

// An envelope is a message as it is sealed and published.
type envelope[T any] struct {
	From string `json:"from"`
	// Serial is set where the sender waits for receipts.
	Serial int64 `json:"serial,omitzero"`
	Body   T     `json:"body"`
}

// A receipt tells the sender of a message that one replica has heard it, and whether it was for that replica.
type receipt struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Serial int64  `json:"serial"`
	Taken  bool   `json:"taken"`
}

// verbatim lets a message carry a client's or a downstream's JSON as it was spelled.
func verbatim() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// Listen calls take for each message that another replica sends on the topic, and
// take reports whether the message was for this one. It must be brief.
func Listen[T any](f *Fleet, topic string, take func(T) bool) (cancel func()) {
	return f.store.Subscribe("fleet/"+topic, func(sealed []byte) {
		var e envelope[T]
		plain, err := f.key.Open(sealed, "fleet "+topic)
		if err == nil {
			err = json.Unmarshal(plain, &e, verbatim())
		}
		switch {
		case err != nil:
			f.log.Warn().Err(err).Str("topic", topic).Msg("could not read a message from another replica")
		case e.From == f.ID: // The store delivers a notice to its sender too.
		case e.Serial == 0:
			take(e.Body)
		default:
			taken := take(e.Body)
			go f.Tell(receiptTopic, receipt{From: f.ID, To: e.From, Serial: e.Serial, Taken: taken})
		}
	})
}

// Tell sends a message to the other replicas, at most once.
func (f *Fleet) Tell(topic string, message any) { f.publish(topic, 0, message) }

// Ask is Tell, but waits until one replica has taken the message, and reports
// whether any did. It gives up once all have declined, or after two seconds.
func (f *Fleet) Ask(topic string, message any) (taken bool) {
	f.publishAndWait(topic, message, func(r receipt) bool {
		taken = r.Taken
		return taken
	})
	return taken
}

// Settle is Tell, but waits until every replica has heard the message, or for two seconds.
func (f *Fleet) Settle(topic string, message any) {
	f.publishAndWait(topic, message, func(receipt) bool { return false })
}

// publishAndWait sends a message, and waits for each replica's receipt or for one that is enough.
func (f *Fleet) publishAndWait(topic string, message any, enough func(receipt) bool) {
	unheard := f.Others()
	serial := f.serial.Add(1)
	receipts := make(chan receipt, len(unheard)+1)
	f.awaitedReceipts.Store(serial, receipts)
	defer f.awaitedReceipts.Delete(serial)
	sent := f.publish(topic, serial, message)
	if !sent {
		return
	}
	timeout := time.After(waitLimit)
	for len(unheard) > 0 {
		select {
		case r := <-receipts:
			if enough(r) {
				return
			}
			unheard = slices.DeleteFunc(unheard, func(m Member) bool { return m.ID == r.From })
		case <-timeout:
			return
		}
	}
}

// takeReceipt hands a receipt to the sender that waits for it, if that is in this process.
func (f *Fleet) takeReceipt(r receipt) bool {
	receipts, waiting := f.awaitedReceipts.Load(r.Serial)
	if r.To != f.ID || !waiting {
		return false
	}
	select {
	case receipts.(chan receipt) <- r:
	default:
	}
	return true
}

// publish seals and sends a message, and reports whether the store took it. A serial other than zero asks for receipts.
func (f *Fleet) publish(topic string, serial int64, message any) bool {
	ctx, cancel := context.WithTimeout(f.life, waitLimit)
	defer cancel()
	plain, err := json.Marshal(envelope[any]{From: f.ID, Serial: serial, Body: message}, verbatim())
	if err == nil {
		err = f.store.Publish(ctx, "fleet/"+topic, f.key.Seal(plain, "fleet "+topic))
	}
	if err != nil && f.life.Err() == nil {
		f.log.Warn().Err(err).Str("topic", topic).Msg("could not reach the other replicas")
	}
	return err == nil
}
