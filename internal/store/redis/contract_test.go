package redis

import (
	"testing"

	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, address string) *Store {
	t.Helper()
	s, err := Open(t.Context(), address, Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func runContract(t *testing.T, address string, primaries ...*testenv.Redis) {
	storetest.Run(t, func(t *testing.T) store.Store {
		for _, primary := range primaries {
			primary.Do("FLUSHALL")
		}
		return open(t, address)
	})
}

func TestContractOnOneServer(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	runContract(t, server.URL+"/3", server)
}

func TestContractThroughSentinel(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	server.Follower()
	runContract(t, server.Sentinel().URL, server)
}

func TestContractOnACluster(t *testing.T) {
	t.Parallel()
	nodes := testenv.StartRedisCluster(t)
	runContract(t, nodes[0].URL, nodes...)
}
