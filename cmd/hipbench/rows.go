package main

import (
	"regexp"
	"slices"
)

// A unit is what a figure counts.
type unit uint8

const (
	nanoseconds unit = iota
	bytesUnit
)

// A comparison is a row that holds rocgo against AMD's HIP. Its targets are the
// most that rocgo's cost may be, as a part of AMD's.
type comparison struct {
	title             string
	operation         string // as the workers name it
	goTarget, cTarget float64
}

// The operations that are watched from outside the workers.
const (
	startTime   = "start"
	startMemory = "start-memory"
	startDisk   = "start-disk"
)

var comparisons = []comparison{
	{"Process start to the first finished copy", startTime, 1. / 15, 1. / 12},
	{"Peak resident memory by then", startMemory, 1. / 8, 1. / 6},
	{"On disk", startDisk, 1. / 30, 1. / 10},
	{"Enqueue a kernel with 4 arguments", "enqueue", 1. / 6, 1. / 3},
	{"Malloc + Free, 4 KiB", "malloc-small", 1. / 6, 1. / 3},
	{"Malloc + Free, 64 MiB, repeated", "malloc-large", 1. / 20, 1. / 10},
	{"MallocAsync + FreeAsync", "malloc-async", 1. / 4, 1. / 2},
	{"Record an event after a launch", "record", 1. / 8, 1. / 5},
	{"Make one stream wait for another", "wait", 1. / 4, 1. / 2},
	{"Synchronous 4 KiB upload", "upload", 0.6, 0.7},
	{"Synchronous 4 KiB download", "download", 0.6, 0.7},
	{"Launch and synchronise", "synchronise", 0.6, 0.7},
	{"Launch a graph of 1,000 kernels", "graph", 1. / 4, 1. / 4},
	{"Update one node of that graph, and launch it", "graph-update", 1. / 4, 1. / 4},
	{"Load a module and launch from it once", "module", 1. / 4, 1. / 4},
}

// A bound is a row that holds one cost of the Go API against the highest of some others.
type bound struct {
	title     string
	operation string
	against   []string
	target    float64
	unit      unit
}

var bounds = []bound{
	{"Pageable 256 MiB upload, against pinned or memmove", "pageable-upload", []string{"pinned-upload", "memmove"}, 1 / 0.8, nanoseconds},
	{"Pageable 256 MiB download, against pinned or memmove", "pageable-download", []string{"pinned-download", "memmove"}, 1 / 0.8, nanoseconds},
	{"A typed launch, against the floor", "typed", []string{"floor"}, 3, nanoseconds},
	{"1,000,000 live allocations, against 100,000", "allocations=1000000", []string{"allocations=100000"}, 2, nanoseconds},
	{"1,000 streams, against 100", "streams=1000", []string{"streams=100"}, 2, nanoseconds},
	{"100,000 graph nodes, against 10,000", "nodes=100000", []string{"nodes=10000"}, 2, nanoseconds},
	{"10,000 kernels in a module, against 1,000", "kernels=10000", []string{"kernels=1000"}, 2, nanoseconds},
	{"Reserved by an inference loop, against live", "reserved", []string{"live"}, 1.25, bytesUnit},
	{"Reserved by that loop in a pool, against live", "reserved-async", []string{"live"}, 1.25, bytesUnit},
}

func selectRows(titles *regexp.Regexp) ([]comparison, []bound) {
	return slices.DeleteFunc(slices.Clone(comparisons), func(c comparison) bool { return !titles.MatchString(c.title) }),
		slices.DeleteFunc(slices.Clone(bounds), func(b bound) bool { return !titles.MatchString(b.title) })
}
