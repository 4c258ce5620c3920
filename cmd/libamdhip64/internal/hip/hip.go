// Package hip translates the calls of HIP's C interface to hipapi. It adds what
// only C needs: the state of each thread, handles, and HIP's structs.
//
// Each function is a method of thread with the function's name, from whose
// signature the entry point is generated. A parameter of pointer type is never nil,
// since the entry point refuses that; optional and list may be. An int is a size_t,
// so an absurd size is negative here, and refused.
//
// A call runs on the program's thread, and any number run at once. Only that thread uses its
// thread value. Lock order: opening.mu or a fat binary's lock, the lock of a module, a pool or the
// physical memories, a handle table's, and then those of answers and of hipapi.
package hip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/setting"
)

// A Program is the C side of the process.
type Program interface {
	CallHostFunction(function, data uintptr)
	CallStreamCallback(function, stream, data uintptr)
	// Environ returns the environment as it is now. Go's is a copy from load time.
	Environ() []string
	// Output returns C's streams, so that what kernels print follows what the program did.
	Output() (stdout, stderr io.Writer)
	// Duplicate returns a file with a copy of one of the program's descriptors.
	Duplicate(descriptor int32) (*os.File, error)
	// Give closes a file, and returns a descriptor of it that is the program's.
	Give(*os.File) (descriptor int32, err error)
	// Allocate returns memory to which C may keep pointers.
	Allocate(size int) (memory []byte, free func())
}

var program Program

// SetProgram must be called before [Call].
func SetProgram(p Program) { program = p }

const (
	errInvalidValue  = hipapi.ErrInvalidValue
	errInvalidHandle = hipapi.ErrInvalidHandle
	errInvalidDevice = hipapi.ErrInvalidDevice
	errNotSupported  = hipapi.ErrNotSupported

	// The codes that only C can earn.
	errInvalidSymbol            hipapi.Code = 13
	errInvalidChannelDescriptor hipapi.Code = 20
	errInvalidDeviceFunction    hipapi.Code = 98
	errUnsupportedLimit         hipapi.Code = 215
	errContextAlreadyInUse      hipapi.Code = 216
	errFileNotFound             hipapi.Code = 301
	errUnknown                  hipapi.Code = 999
)

// The releases of HIP whose ABI this is.
const version6, version7 = 6_03_42134, 7_02_53211

// forever is the context of every wait, since C has no way to end one.
var forever = context.Background()

var (
	// These are set once open has succeeded.
	machine *hipapi.Runtime
	devices []*device

	verbose       atomic.Bool
	faultReported atomic.Bool
)

var opening struct {
	done atomic.Bool

	mu   sync.Mutex
	err  error
	told bool
}

// open starts the runtime. It tries again only after a failure that may pass, such as a lack of descriptors.
func open() error {
	if opening.done.Load() {
		return opening.err
	}
	opening.mu.Lock()
	defer opening.mu.Unlock()
	if opening.done.Load() {
		return opening.err
	}
	err := start()
	if err != nil && !errors.Is(err, hipapi.ErrNoDevice) && !opening.told {
		opening.told = true
		tell("cannot start", err)
	}
	if !errors.Is(err, hipapi.ErrOperatingSystem) && !errors.Is(err, hipapi.ErrOutOfMemory) {
		opening.err = err
		opening.done.Store(true)
	}
	return err
}

func start() error {
	adoptEnvironment(program.Environ())
	options := []hipapi.Option{hipapi.WithKernelOutput(program.Output())}
	if setting.Lookup("ROCGO_DRIVER").Text() == "" {
		options = append(options, hipapi.WithDriver("libc"))
	}
	if cmp.Or(setting.Lookup("AMD_LOG_LEVEL").Text(), "0") != "0" {
		verbose.Store(true)
		options = append(options, hipapi.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, nil))))
	}
	var err error
	if machine, err = hipapi.Open(options...); err != nil {
		return err
	}
	for _, d := range machine.Devices() {
		devices = append(devices, newDevice(d))
	}
	managedVariables.start()
	return nil
}

// adoptEnvironment makes Go's environment that of C, since programs set variables
// such as HIP_VISIBLE_DEVICES before their first call. Only an entry that is no
// variable can fail.
func adoptEnvironment(entries []string) {
	present := map[string]bool{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if old, set := os.LookupEnv(name); !present[name] && (!set || old != value) {
			_ = os.Setenv(name, value)
		}
		present[name] = true
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); !present[name] {
			_ = os.Unsetenv(name)
		}
	}
}

// report returns the code of a call's error. A code alone cannot say where a kernel
// faulted, so the first fault since a reset is also printed.
func report(function string, err error) hipapi.Code {
	code, ok := errors.AsType[hipapi.Code](err)
	if !ok {
		code = errUnknown
	}
	_, faulted := errors.AsType[*hipapi.FaultError](err)
	if faulted && !faultReported.Swap(true) || verbose.Load() && code != hipapi.ErrNotReady {
		tell(function, err)
	}
	return code
}

func tell(what string, err error) { fmt.Fprintf(os.Stderr, "libamdhip64: %s: %v\n", what, err) }

// ready is the result of a query.
func ready(done bool, err error) error {
	if err == nil && !done {
		return hipapi.ErrNotReady
	}
	return err
}

// recode is for a call to which HIP gives another code than hipapi does.
func recode(err error, from, to hipapi.Code) error {
	if errors.Is(err, from) {
		return to
	}
	return err
}

func require(condition bool) error {
	if !condition {
		return errInvalidValue
	}
	return nil
}

func bit(b bool) int32 {
	if b {
		return 1
	}
	return 0
}
