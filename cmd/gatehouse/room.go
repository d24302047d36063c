package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"

	"gatehouse/internal/disk"
	"gatehouse/internal/store"
)

// This file tells the operator how much room the store has: through readiness, the log, the metrics and `doctor`.

// roomWatchEvery is how often the log is told of a change in the store's room.
const roomWatchEvery = 5 * time.Second

// ready reports whether calls could be served now.
func (g *gateway) ready(ctx context.Context) error {
	if err := g.store.Ping(ctx); err != nil {
		return err
	}
	space, err := g.store.Space(ctx)
	if err == nil && space.Full {
		return store.ErrFull
	}
	return err
}

// space is the zero Space while the store does not answer.
func (g *gateway) space() store.Space {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	space, _ := g.store.Space(ctx)
	return space
}

// borrowReserve makes room for small files in a data folder that is full, until end takes back what is left.
func (g *gateway) borrowReserve() (end func()) {
	endLoan := disk.ReserveIn(g.settings.Data).Borrow(g.settings.Data)
	return func() {
		endLoan()
		g.space()
	}
}

// watchRoom logs when the store becomes low on room or full, until Close.
func (g *gateway) watchRoom() {
	stop := make(chan struct{})
	g.onClose(func() { close(stop) })
	go func() {
		var before store.Space
		for ticks := time.Tick(roomWatchEvery); ; {
			now := g.space()
			if now.Full && !before.Full || now.Low() && !before.Low() {
				g.settings.Log.Warn().Str("mend", now.Mend()).Msg(now.Problem())
			}
			before = now
			select {
			case <-stop:
				return
			case <-ticks:
			}
		}
	}()
}

// roomMetrics measures the store once for each scrape.
type roomMetrics struct{ space func() store.Space }

func (m roomMetrics) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, to) }

func (m roomMetrics) Collect(to chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64) {
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	flag := map[bool]int64{true: 1}
	space := m.space()
	gauge("gatehouse_store_free_bytes", "Room on the data folder's disk, or under Redis's maxmemory.", space.Free)
	gauge("gatehouse_store_size_bytes", "The size of that disk, or that maxmemory. 0 if there is none.", space.Total)
	gauge("gatehouse_store_reserve_bytes", "Disk space that is held back for archiving and backing up.", space.Reserve)
	gauge("gatehouse_store_low", "1 if it is time to make room on the disk, or in Redis.", flag[space.Low()])
	gauge("gatehouse_store_full", "1 if calls are refused for want of room.", flag[space.Full])
}

// The names of the check of the store's room.
const diskCheck, memoryCheck = "disk", "Redis's memory"

func isRoom(d diagnosis) bool { return d.Check == diskCheck || d.Check == memoryCheck }

// diagnoseRoom has no line for a store that knows of no bound.
func diagnoseRoom(space store.Space) []diagnosis {
	check := diskCheck
	if space.InMemory {
		check = memoryCheck
	}
	switch {
	case space.Full:
		return []diagnosis{{check, checkFailed, space.Problem(), space.Mend()}}
	case space.Low():
		return []diagnosis{{check, checkWarning, space.Problem(), space.Mend()}}
	case space.Total == 0:
		return nil
	}
	return []diagnosis{{check, checkOK, fmt.Sprintf("%s is free", humanize.IBytes(uint64(space.Free))), ""}}
}
