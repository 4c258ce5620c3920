package hipapi

import (
	"flag"
	"io"
	"log/slog"

	"github.com/rocgo/rocgo/amd"
	"github.com/rocgo/rocgo/roc"
)

// An Option changes a default of [Open]. Of two that disagree, the later counts.
type Option func(*options)

type options struct {
	driver         string
	defaultDevice  int
	engine         CopyEngine
	hardwareQueues *int
	cacheSize      *int
	graphMode      GraphMode
	plainAllocs    bool
	devicePool     PoolLimits
	hostPool       PoolLimits
	trace          io.Writer
	stdout, stderr io.Writer
	logger         *slog.Logger
}

// WithDriver chooses a driver by URI, such as "kfd" or "sim://gfx1100?gpus=2". The
// default is the environment variable ROCGO_DRIVER, and else "kfd", the real one.
// A program has the simulator only if it imports package kfd/sim.
func WithDriver(uri string) Option { return func(o *options) { o.driver = uri } }

// WithDefaultDevice sets the index of [Runtime.DefaultDevice]. The default is 0.
func WithDefaultDevice(index int) Option { return func(o *options) { o.defaultDevice = index } }

// A CopyEngine is what carries out copies and fills.
type CopyEngine uint8

// The choices of copy engine.
const (
	// CopyEngineAuto chooses by size and direction.
	CopyEngineAuto = CopyEngine(roc.EngineAuto)
	// CopyEngineSDMA uses only the DMA engines.
	CopyEngineSDMA = CopyEngine(roc.EngineSDMA)
	// CopyEngineKernel uses only built-in kernels.
	CopyEngineKernel = CopyEngine(roc.EngineKernel)
)

// WithCopyEngine confines copies and fills to one engine. The default is
// [CopyEngineAuto], which the environment variable HSA_ENABLE_SDMA=0 confines to kernels.
func WithCopyEngine(engine CopyEngine) Option { return func(o *options) { o.engine = engine } }

// WithHardwareQueues caps the compute queues that a device's streams of one
// priority share. The default is the environment variable GPU_MAX_HW_QUEUES, and else 4.
func WithHardwareQueues(n int) Option { return func(o *options) { o.hardwareQueues = &n } }

// WithCacheSize caps the bytes of freed memory that a device keeps for reuse, for
// VRAM and for each kind of host memory. They count as free, and are given back
// when this runtime runs short. The default is 256 MiB.
func WithCacheSize(bytes int) Option { return func(o *options) { o.cacheSize = &bytes } }

// A GraphMode is how [GraphExec.Launch] hands its work to the GPU. Both give the
// same results.
type GraphMode uint8

// The graph modes.
const (
	// GraphPackets submits ready-made packets, with one doorbell for a run of kernels.
	GraphPackets = GraphMode(amd.AsPackets)
	// GraphStreams enqueues node by node, as the stream's own calls would.
	GraphStreams = GraphMode(amd.AsCommands)
)

// WithGraphMode sets how graphs are launched. The default is [GraphPackets].
func WithGraphMode(mode GraphMode) Option { return func(o *options) { o.graphMode = mode } }

// WithAsyncAllocations says whether [Stream.MallocAsync] and [Stream.FreeAsync] use
// pools. If not, they allocate and free as plain calls do. The default is true.
func WithAsyncAllocations(on bool) Option { return func(o *options) { o.plainAllocs = !on } }

// WithDevicePool sets the limits of each [Device.DefaultPool]. The defaults are 0.
func WithDevicePool(limits PoolLimits) Option { return func(o *options) { o.devicePool = limits } }

// WithHostPool sets the limits of each [Device.HostPool]. The defaults are 0.
func WithHostPool(limits PoolLimits) Option { return func(o *options) { o.hostPool = limits } }

// WithTrace writes API calls and the GPU's work to w as Chrome trace JSON, which
// Perfetto opens. [Runtime.Close] completes it, and reports any error of w. Writes
// come from any goroutine, one at a time. Each command on the GPU then costs two more barriers. The default is no trace.
func WithTrace(w io.Writer) Option { return func(o *options) { o.trace = w } }

// WithKernelOutput sets where kernels print: printf to stdout, and the messages of
// failed asserts to stderr. Nil, the default, stands for that stream of the process.
//
// Each call of printf is one Write, from a goroutine of the runtime, and no two
// overlap. The kernel waits for it, and so does [Runtime.Close]; a writer must
// therefore not call the runtime. See docs/reference/printf.md.
func WithKernelOutput(stdout, stderr io.Writer) Option {
	return func(o *options) { o.stdout, o.stderr = stdout, stderr }
}

// WithLogger sends diagnostics to logger: fallbacks as warnings, and failed calls
// at debug level. The default is none.
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// RegisterFlags defines three flags, and returns the option that applies them
// once they are parsed:
//
//	-hip_use_streams        true for [GraphStreams], false for [GraphPackets] (default true)
//	-hip_async_allocations  as [WithAsyncAllocations] (default true)
//	-hip_default_index      as [WithDefaultDevice] (default 0)
func RegisterFlags(flags *flag.FlagSet) Option {
	streams := flags.Bool("hip_use_streams", true, "launch graphs command by command; if false, as ready-made packets")
	async := flags.Bool("hip_async_allocations", true, "take stream-ordered allocations from pools; if false, make them plain ones")
	index := flags.Int("hip_default_index", 0, "`index` of the default GPU")
	return func(o *options) {
		o.graphMode = GraphPackets
		if *streams {
			o.graphMode = GraphStreams
		}
		o.plainAllocs, o.defaultDevice = !*async, *index
	}
}

// platformConfig checks the options and translates those that lower floors take.
func (o *options) platformConfig() (roc.Config, error) {
	config := roc.Config{Driver: o.driver, Engine: roc.Engine(o.engine), Logger: o.logger, Stdout: o.stdout, Stderr: o.stderr}
	switch {
	case o.engine > CopyEngineKernel:
		return config, refuse(ErrInvalidValue, "unknown copy engine %d", o.engine)
	case o.graphMode > GraphStreams:
		return config, refuse(ErrInvalidValue, "unknown graph mode %d", o.graphMode)
	case o.cacheSize == nil:
	case *o.cacheSize < 0:
		return config, refuse(ErrInvalidValue, "the cache size %d is negative", *o.cacheSize)
	case *o.cacheSize == 0:
		config.CacheSize = -1
	default:
		config.CacheSize = int64(*o.cacheSize)
	}
	for _, limits := range []PoolLimits{o.devicePool, o.hostPool} {
		if err := limits.check(); err != nil {
			return config, err
		}
	}
	if n := o.hardwareQueues; n != nil {
		config.HardwareQueues = *n
		if *n < 1 {
			return config, refuse(ErrInvalidValue, "%d hardware queues: there must be at least 1", *n)
		}
	}
	return config, nil
}
