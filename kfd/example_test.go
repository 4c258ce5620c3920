//go:build linux && (amd64 || arm64)

package kfd_test

import (
	"fmt"
	"log"
	"net/url"
	"slices"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/sim"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Memory takes four steps: addresses, an allocation, and a mapping for each side.
func Example() {
	process, err := kfd.Open("sim://gfx1100") // with "", a real GPU
	check(err)
	topology, err := process.Topology()
	check(err)
	first := slices.IndexFunc(topology.Nodes, func(n kfd.Node) bool { return n.IsGPU() })
	if first < 0 {
		log.Fatal(process.MissingGPU())
	}
	node := &topology.Nodes[first]
	gpu, err := process.AcquireGPU(node)
	check(err)

	const size = 2 << 20
	addr, err := process.Reserve(size, size)
	check(err)
	memory, err := gpu.AllocMemory(addr, size, kfd.MemFlags{Kind: kfd.MemGTT, Writable: true, Coherent: true, Uncached: true})
	check(err)
	check(process.MapMemory(memory.Handle, gpu.ID()))
	shared, err := gpu.MapCPU(addr, size, memory.MmapOffset)
	check(err)

	shared.Store32(0, 42)
	fmt.Println(node.Target(), "with", node.ComputeUnits(), "compute units can read", shared.Load32(0))

	check(process.UnmapMemory(memory.Handle, gpu.ID()))
	check(process.FreeMemory(memory.Handle))
	check(process.Unreserve(addr, size))
	// Output: gfx1100 with 96 compute units can read 42
}

// counting is a driver of a program's own. It wraps another, and counts the files that are opened.
type counting struct {
	kfd.Driver
	opened int
}

func (c *counting) Open(path string) (kfd.FD, error) {
	c.opened++
	return c.Driver.Open(path)
}

func ExampleRegister() {
	machine, err := sim.Fresh("sim://gfx1100")
	check(err)
	driver := &counting{Driver: machine.Driver()}
	kfd.Register("counting", "counts the files that are opened", func(*url.URL) (kfd.Driver, error) { return driver, nil })

	_, err = kfd.Open("counting://") // as hipapi.WithDriver("counting://") would
	check(err)
	fmt.Println(driver.opened > 0)
	// Output: true
}
