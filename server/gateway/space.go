package gateway

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gatehouse/internal/disk"
	"gatehouse/internal/store"
)

// This file tells the operator how much room the store has, through readiness, the log and the metrics.

// spaceWatchEvery is how often the log is told of a change in the store's room.
const spaceWatchEvery = 5 * time.Second

// ready reports whether calls could be served now.
func (st *Storage) ready(ctx context.Context) error {
	if err := st.Store.Ping(ctx); err != nil {
		return err
	}
	space, err := st.Store.Space(ctx)
	if err == nil && space.Full {
		return store.ErrFull
	}
	return err
}

// space measures the store's room. It returns the zero Space while the store does not answer.
func (st *Storage) space() store.Space {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	space, _ := st.Store.Space(ctx)
	return space
}

// borrowReserve makes room for small files in a data folder that is full, until end takes back what is left.
func (st *Storage) borrowReserve() (end func()) {
	endLoan := disk.ReserveIn(st.settings.Data).Borrow(st.settings.Data)
	return func() {
		endLoan()
		st.space()
	}
}

// watchSpace logs when the store becomes low on room or full, until Close.
func (st *Storage) watchSpace() {
	stop := make(chan struct{})
	st.closers.add(func() { close(stop) })
	go func() {
		var before store.Space
		ticks := time.Tick(spaceWatchEvery)
		for {
			now := st.space()
			becameFull := now.Full && !before.Full
			becameLow := now.Low() && !before.Low()
			if becameFull || becameLow {
				st.settings.Log.Warn().Str("mend", now.Remedy()).Msg(now.Problem())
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

// spaceMetrics measures the store once for each scrape.
type spaceMetrics struct{ space func() store.Space }

func (m spaceMetrics) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, to) }

func (m spaceMetrics) Collect(to chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64) {
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	space := m.space()
	gauge("gatehouse_store_free_bytes", "Room on the data folder's disk, or under Redis's maxmemory.", space.Free)
	gauge("gatehouse_store_size_bytes", "The size of that disk, or that maxmemory. 0 if there is none.", space.Total)
	gauge("gatehouse_store_reserve_bytes", "Disk space that is held back for archiving and backing up.", space.Reserve)
	gauge("gatehouse_store_low", "1 if it is time to make room on the disk, or in Redis.", oneIf(space.Low()))
	gauge("gatehouse_store_full", "1 if calls are refused for want of room.", oneIf(space.Full))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
