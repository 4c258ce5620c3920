package ops

import (
	_ "embed"
	"sync"

	"github.com/rocgo/rocgo/hipapi"
)

//go:generate -command compile go run github.com/rocgo/rocgo/cmd/gpucc -zstd
//go:generate compile kernels/matmul.hip
//go:generate compile kernels/move.hip
//go:generate compile kernels/reduce.hip
//go:generate compile kernels/select.hip
//go:generate compile kernels/sort.hip

var (
	//go:embed kernels/matmul.co
	matmulCode []byte
	//go:embed kernels/move.co
	moveCode []byte
	//go:embed kernels/reduce.co
	reduceCode []byte
	//go:embed kernels/select.co
	selectCode []byte
	//go:embed kernels/sort.co
	sortCode []byte

	matmulKernels = &kernels{bundle: hipapi.NewBundle(matmulCode)}
	moveKernels   = &kernels{bundle: hipapi.NewBundle(moveCode)}
	reduceKernels = &kernels{bundle: hipapi.NewBundle(reduceCode)}
	selectKernels = &kernels{bundle: hipapi.NewBundle(selectCode)}
	sortKernels   = &kernels{bundle: hipapi.NewBundle(sortCode)}
)

// kernels are those of one source, which a device loads together.
type kernels struct {
	bundle    *hipapi.Bundle
	functions sync.Map // of *hipapi.Function, by name
}

func (k *kernels) named(name string) *hipapi.Function {
	f, found := k.functions.Load(name)
	if !found {
		f, _ = k.functions.LoadOrStore(name, k.bundle.Function(name))
	}
	return f.(*hipapi.Function)
}

// has is for a kernel that only some targets have. It leaves a failure to load to the launch.
func (k *kernels) has(d *hipapi.Device, name string) bool {
	module, err := k.bundle.Module(d)
	if err == nil {
		_, err = module.KernelBySymbol(name)
	}
	return err == nil
}

const (
	blockSize = 256
	// maxBlocks fills any GPU many times over. Kernels loop over what is left.
	maxBlocks = 1 << 16
	// A long run of elements is cut into at most maxParts of at least minPartSize, each for one block.
	// The second keeps what the parts pass on small beside the data.
	maxParts, minPartSize = 1024, 16384
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// blocksFor returns a grid for a kernel that loops over some threads' worth of work.
func blocksFor(threads int) hipapi.Dim3 {
	return hipapi.Dim3{X: min(ceilDiv(threads, blockSize), maxBlocks)}
}

// teamFor returns a power of two of threads, up to a block, that gives each at most one of some pieces.
func teamFor(pieces int) int {
	team := 1
	for team < min(pieces, blockSize) {
		team *= 2
	}
	return team
}

// cut divides a run of elements. It depends on nothing else, so that no sum depends on the GPU.
func cut(count int) (parts, partSize int) {
	const tile = 2048 // the most that a block takes at a time
	partSize = max(minPartSize, ceilDiv(count, maxParts*tile)*tile)
	return max(1, ceilDiv(count, partSize)), partSize
}
