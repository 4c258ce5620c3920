package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/setting"
)

var benchCommand = command{
	name:    "bench",
	summary: "measure copies, launches and the ready-made operations",
	help: `Measures, on one GPU, the bandwidth of copies by size and direction, what it
takes to launch a kernel, and the operations of package ops. Each figure is the
median of as many runs as fit in -time, and of at least 3, after one that is not
counted. A run is timed on the host, from the call until it is complete. A GB is
10^9 bytes.

The simulator's figures are marked, and say nothing about a GPU.`,
	define: func(flags *flag.FlagSet) action {
		uri := driverFlag(flags)
		device := flags.String("device", "0", "the GPU's index, UUID or PCI address (default: 0)")
		budget := flags.Duration("time", 200*time.Millisecond, "the `time` to spend on each figure (default: 200ms)")
		plot := flags.String("svg", "", "also plot the bandwidths in this `FILE`")
		sizes := []int{4 << 10, 64 << 10, 1 << 20, 16 << 20, 128 << 20}
		flags.Func("sizes", "the copies' sizes, as a `list` (default: 4KiB,64KiB,1MiB,16MiB,128MiB)", func(text string) (err error) {
			sizes, err = parseSizes(text)
			return err
		})
		return func(ctx context.Context, _ []string) (report, error) {
			if *budget < 0 {
				return nil, usageError(fmt.Sprintf("-time is %v, and cannot be negative", *budget))
			}
			result, err := bench(ctx, *uri, *device, sizes, *budget)
			if err != nil {
				return nil, err
			}
			if *plot != "" {
				err = os.WriteFile(*plot, result.svg(), 0o666)
			}
			return result, err
		}
	},
}

const (
	maxBenchSizes = 64
	maxBenchBytes = 16 << 30
	minRuns       = 3
	maxRuns       = 100_000
	launchBatch   = 256
)

func parseSizes(text string) ([]int, error) {
	entries, err := setting.Variable{Name: "-sizes", Raw: text}.List()
	if err != nil || len(entries) == 0 || len(entries) > maxBenchSizes {
		return nil, fmt.Errorf("expected 1 to %d sizes with commas between", maxBenchSizes)
	}
	var sizes []int
	for _, entry := range entries {
		size, ok := setting.ParseSize(entry)
		if !ok || size == 0 || size > maxBenchBytes {
			return nil, fmt.Errorf("%q is not a size from 1 to %s, such as 4096 or 16MiB", entry, byteSize(maxBenchBytes))
		}
		sizes = append(sizes, int(size))
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

type benchReport struct {
	machine
	Device     int             `json:"device"`
	Target     string          `json:"target"`
	PCIAddress string          `json:"pci_address"`
	Sizes      []int           `json:"sizes"`
	Copies     []copySeries    `json:"copies"`
	Launch     launchLatency   `json:"launch"`
	Operations []operationTime `json:"operations"`
}

type copySeries struct {
	Direction string    `json:"direction"`
	GBps      []float64 `json:"gb_per_second"` // for each size
}

type launchLatency struct {
	RoundTrip time.Duration `json:"round_trip_ns"`
	InBatch   time.Duration `json:"in_batch_ns"`
}

func bench(ctx context.Context, uri, name string, sizes []int, budget time.Duration) (_ *benchReport, err error) {
	m, rt, err := openMachine(uri, openRuntime)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	device, err := rt.Device(name)
	if err != nil {
		return nil, err
	}
	properties, err := device.Properties()
	if err != nil {
		return nil, err
	}
	directions, err := copyDirections(device, slices.Max(sizes))
	if err != nil {
		return nil, err
	}
	result := &benchReport{machine: m, Device: device.Index(), Target: properties.Arch, PCIAddress: properties.PCIAddress, Sizes: sizes}
	bar := newProgress(len(directions)*len(sizes) + 2)
	defer bar.clear()
	for _, d := range directions {
		series := copySeries{Direction: d.name}
		for _, size := range sizes {
			bar.begin(d.name + ", " + byteSize(uint64(size)))
			took, err := medianTime(budget, func() error { return device.NullStream().Memcpy(ctx, d.dst, d.src, size, hipapi.MemcpyDefault) })
			if err != nil {
				return nil, err
			}
			series.GBps = append(series.GBps, float64(size)/float64(took.Nanoseconds()))
		}
		result.Copies = append(result.Copies, series)
	}
	bar.begin("launches")
	result.Launch, err = measureLaunches(ctx, device, budget)
	if err != nil {
		return nil, err
	}
	bar.begin("operations")
	result.Operations, err = measureOperations(ctx, device, operationSide(m.Simulated), budget)
	return result, err
}

type direction struct {
	name     string
	dst, src hipapi.Pointer
}

func copyDirections(device *hipapi.Device, size int) ([]direction, error) {
	a, errA := device.Malloc(size)
	b, errB := device.Malloc(size)
	host, err := device.HostMalloc(size, 0)
	if err := errors.Join(errA, errB, err); err != nil {
		return nil, err
	}
	// Pages that were never written would all be one page of zeros, and stay in the cache.
	pinned, pageable := hipapi.Host(host), hipapi.Host(slices.Repeat([]byte{1}, size))
	return []direction{
		{"pinned to GPU", a, pinned}, {"GPU to pinned", pinned, a},
		{"pageable to GPU", a, pageable}, {"GPU to pageable", pageable, a},
		{"within GPU", b, a},
	}, nil
}

func measureLaunches(ctx context.Context, device *hipapi.Device, budget time.Duration) (latency launchLatency, err error) {
	module, err := device.LoadModule(featureBundle)
	if err != nil {
		return latency, err
	}
	kernel, err := module.Kernel("empty")
	if err != nil {
		return latency, err
	}
	launch := func(times int) func() error {
		return func() error {
			for range times {
				if err := device.NullStream().Launch(kernel, hipapi.Cover(1, 1)); err != nil {
					return err
				}
			}
			return device.NullStream().Synchronize(ctx)
		}
	}
	if latency.RoundTrip, err = medianTime(budget, launch(1)); err != nil {
		return latency, err
	}
	batch, err := medianTime(budget, launch(launchBatch))
	latency.InBatch = batch / launchBatch
	return latency, err
}

// medianTime leaves out the first run, which makes queues and staging memory.
func medianTime(budget time.Duration, run func() error) (time.Duration, error) {
	if err := run(); err != nil {
		return 0, err
	}
	var times []time.Duration
	for first := time.Now(); len(times) < minRuns || len(times) < maxRuns && time.Since(first) < budget; {
		start := time.Now()
		if err := run(); err != nil {
			return 0, err
		}
		times = append(times, max(time.Since(start), 1))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// mark is what follows the name of each figure.
func (r *benchReport) mark() string {
	if r.Simulated {
		return " (simulated)"
	}
	return ""
}

func (r *benchReport) writeText(p *page) {
	r.writeHeading(p)
	p.line("Device %d: %s at %s", r.Device, r.Target, r.PCIAddress)
	p.blank()
	p.line("Copies, in GB/s%s:", r.mark())
	rows, numeric := [][]string{{"SIZE"}}, []int{0}
	for _, size := range r.Sizes {
		rows = append(rows, []string{byteSize(uint64(size))})
	}
	for column, series := range r.Copies {
		rows[0], numeric = append(rows[0], strings.ToUpper(series.Direction)), append(numeric, column+1)
		for i, speed := range series.GBps {
			rows[i+1] = append(rows[i+1], fmt.Sprintf("%.2f", speed))
		}
	}
	p.table(rows, numeric...)
	p.blank()
	p.line("An empty kernel, in µs%s:", r.mark())
	micros := func(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1e6) }
	p.table([][]string{
		{"launched and awaited", micros(r.Launch.RoundTrip)},
		{fmt.Sprint("as one of ", launchBatch), micros(r.Launch.InBatch)},
	}, 1)
	p.blank()
	p.line("Operations, on float32 unless named%s:", r.mark())
	rows = [][]string{{"OPERATION", "SIZE", "µs", "RATE", ""}}
	for _, op := range r.Operations {
		rows = append(rows, []string{op.Name, op.Size, micros(op.Time), fmt.Sprintf("%.2f", op.Rate), op.Unit})
	}
	p.table(rows, 1, 2, 3)
}
