package checks

import (
	"testing"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// BenchmarkChecks runs each kernel with no check and with all in turn, so that a busy machine slows both.
func BenchmarkChecks(b *testing.B) {
	const items = 1 << 20
	for _, kernel := range []string{"copy", "increment", "transpose", "last_block_sums", "compaction"} {
		b.Run(kernel, func(b *testing.B) {
			benches := [2]*bench{newBench(b, "gfx942?lag=0", sound), newBench(b, "gfx942?lag=0&check=all&count=on", sound)}
			var spent [2]time.Duration
			for b.Loop() {
				for i, on := range benches {
					var buffers [3]*hipapi.Buffer[int32] // new each time, so that their shadows are too
					for j := range buffers {
						buffers[j] = value(hipapi.Upload(on.Device, make([]int32, items)))
					}
					start := time.Now()
					must(b, on.NullStream().Launch(value(on.module.Kernel(kernel)), hipapi.Cover(items, n/2), buffers[0], buffers[1], buffers[2], int32(items)))
					must(b, on.Synchronize(b.Context()))
					spent[i] += time.Since(start)
					must(b, buffers[0].Free(), buffers[1].Free(), buffers[2].Free())
				}
			}
			benches[1].expect()
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "times-slower")
		})
	}
}
