package main

import (
	"math"
	"sync"
	"time"
)

const clockReadings = 1000

var origin = time.Now()

// now reads one clock, where time.Now reads two.
func now() time.Duration { return time.Since(origin) }

// clockCost is the least of many readings, since one that is preempted would make a cost too low.
var clockCost = sync.OnceValue(func() time.Duration {
	least := time.Duration(math.MaxInt64)
	for range clockReadings {
		start := now()
		least = min(least, now()-start)
	}
	return least
})

// timed returns the nanoseconds of each of n calls, less that of reading the clock.
func timed(n int, call func()) float64 {
	start := now()
	for range n {
		call()
	}
	return float64(now()-start-clockCost()) / float64(n)
}
