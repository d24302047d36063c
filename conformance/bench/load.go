package main

import (
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"time"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A side is the gateway or the proxy.
type side struct {
	url     string
	seats   []seat
	process *testenv.Process
	// calls counts all that it has answered, warming up included.
	calls int
}

// A seat is one token, and one connector and account that it calls. The proxy's has only the token.
type seat struct{ token, slug, account string }

// figures are calls a second, latencies in milliseconds, resident memory in MB, and the server's CPU time for a call in µs.
type figures struct{ rate, p50, p99, resident, cpu float64 }

// measure runs a row on the sides in turn, so that they share whatever else the
// machine is doing, and returns the medians for each.
func measure(t *run, sides []*side, r row, runs int, duration time.Duration) []figures {
	drivers := make([]*driver, len(sides))
	for i, s := range sides {
		drivers[i] = newDriver(t, s, r)
		// Each seat's first call opens its downstream session.
		drivers[i].load(t, duration/4, drivers[i].turns)
	}
	results := make([][]figures, len(sides))
	for range runs {
		for i, d := range drivers {
			results[i] = append(results[i], d.load(t, duration, 1))
		}
	}
	medians := make([]figures, len(sides))
	for i, all := range results {
		var rate, p50, p99, resident, cpu []float64
		for _, f := range all {
			rate = append(rate, f.rate)
			p50 = append(p50, f.p50)
			p99 = append(p99, f.p99)
			resident = append(resident, f.resident)
			cpu = append(cpu, f.cpu)
		}
		medians[i] = figures{quantile(rate, .5), quantile(p50, .5), quantile(p99, .5), quantile(resident, .5), quantile(cpu, .5)}
	}
	return medians
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// load makes calls for a time, and until it has made at least so many.
func (d *driver) load(t *run, duration time.Duration, least int) figures {
	process := d.side.process
	before := cpuMicroseconds(process)
	seconds, latencies := d.call(t, duration, least)
	calls := float64(len(latencies))
	d.side.calls += len(latencies)
	return figures{
		rate:     calls / seconds,
		p50:      quantile(latencies, .5),
		p99:      quantile(latencies, .99),
		resident: residentMB(t, process.PID()),
		cpu:      (cpuMicroseconds(process) - before) / calls,
	}
}

// cpuMicroseconds is a process's user and system time. Except on Linux, it is not a number.
func cpuMicroseconds(p *testenv.Process) float64 {
	if runtime.GOOS != "linux" {
		return math.NaN()
	}
	return float64(p.CPU().Microseconds())
}

func residentMB(t *run, pid int) float64 {
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		t.Fatalf("asking ps for the resident memory: %v", err)
	}
	return gatewaytest.Decode[float64](t, string(output)) * 1024 / 1e6
}
