package redis

import (
	"context"
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// All topics share one channel, so subscribing needs no round trip and cannot
// fail. A message is the sender, the topic and the payload.
const separator = "\x00"

// Publish implements store.Store. This process's subscribers have run when it returns.
func (s *Store) Publish(ctx context.Context, topic string, payload []byte) error {
	message := s.sender + separator + topic + separator + string(payload)
	err := s.onPrimary(ctx, s.channel, func(c *goredis.Client) error { return c.Publish(ctx, s.channel, message).Err() })
	s.topics.Deliver(topic, payload)
	if err != nil {
		return fmt.Errorf("tell the other replicas: %w", err)
	}
	return nil
}

// Subscribe implements store.Store.
func (s *Store) Subscribe(topic string, f func(payload []byte)) (cancel func()) {
	return s.topics.Subscribe(topic, f)
}

// listen delivers the other processes' notices, in order, until life ends.
// go-redis subscribes again after a lost connection.
func (s *Store) listen(ctx, life context.Context) error {
	subscription := s.client.Subscribe(ctx, s.channel)
	context.AfterFunc(life, func() { _ = subscription.Close() })
	if _, err := subscription.ReceiveTimeout(ctx, replyTimeout); err != nil {
		return fmt.Errorf("subscribe to notices: %w", err)
	}
	s.upkeep.Go(func() {
		for message := range subscription.Channel() {
			parts := strings.SplitN(message.Payload, separator, 3)
			if len(parts) == 3 && parts[0] != s.sender {
				s.topics.Deliver(parts[1], []byte(parts[2]))
			}
		}
	})
	return nil
}
