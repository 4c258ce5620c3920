package gpustub

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/kfd/sim/internal/config"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/report"
	"github.com/rocgo/rocgo/kfd/sim/internal/vfiouser"
)

// MaxGPUs is the most that a machine has.
const MaxGPUs = 8

// Config describes a machine.
type Config struct {
	Target   string // the processor, such as gfx90a
	GPUs     int
	SmallBAR bool      // the CPU reaches only the first 256 MiB of VRAM
	Atomics  bool      // the host completes PCIe atomics
	XGMI     bool      // the GPUs form a hive, if their processor can
	Output   io.Writer // for violations
}

// A Machine is the GPUs of one guest.
type Machine struct {
	config   Config
	chip     *chip
	model    *config.Model
	recorder *report.Recorder
	engine   *gpu.Engine
	boards   []*board
}

// New returns a machine that is powered on. The caller ends it with [Machine.Close].
func New(c Config) (*Machine, error) {
	c.Target = strings.ToLower(c.Target)
	m := &Machine{config: c, chip: chips[c.Target], recorder: new(report.Recorder)}
	if m.chip == nil {
		return nil, fmt.Errorf("unknown target %q: want one of %s", c.Target, strings.Join(slices.Sorted(maps.Keys(chips)), ", "))
	}
	if c.GPUs < 0 || c.GPUs > MaxGPUs {
		return nil, fmt.Errorf("%d GPUs: want 0 to %d", c.GPUs, MaxGPUs)
	}
	engine, err := config.ParseURI("sim://" + c.Target + "?lag=0&cache=off")
	if err != nil {
		return nil, err
	}
	engine.Atomics = c.Atomics
	m.recorder.SetOutput(c.Output)
	m.model, m.engine = engine.Model, gpu.NewEngine(engine, m.recorder)
	for i := range c.GPUs {
		b, err := newBoard(m, i)
		if err != nil {
			return nil, errors.Join(err, m.Close())
		}
		m.boards = append(m.boards, b)
	}
	return m, nil
}

// Serve is one of the GPUs to a vfio-user client, until that leaves. The client must
// wait for the answer to each write, and share the guest's RAM as a file.
func (m *Machine) Serve(index int, conn *net.UnixConn) error {
	return vfiouser.Serve(conn, m.boards[index])
}

// Firmware returns the files that the driver looks for in /lib/firmware/amdgpu, by name.
func (m *Machine) Firmware() map[string][]byte { return m.chip.firmwareFiles(m.model) }

// ModuleOptions returns the options with which the amdgpu module must be loaded. They
// leave it five blocks: common, memory, interrupts, compute and SDMA. The stub has none
// for security, power, display or video.
func (m *Machine) ModuleOptions() string {
	return "ip_block_mask=0x1f fw_load_type=0 dc=0 dpm=0 ppfeaturemask=0 cg_mask=0 pg_mask=0 ras_enable=0 gpu_recovery=0 runpm=0 num_kcq=0"
}

// Violated reports whether the guest has broken a rule of the hardware.
func (m *Machine) Violated() bool { return len(m.recorder.Violations()) > 0 }

// Close stops the GPUs and returns their memory. Every Serve must have returned.
func (m *Machine) Close() error {
	m.engine.Lock()
	defer m.engine.Unlock()
	var errs []error
	for _, b := range m.boards {
		errs = append(errs, b.close())
	}
	m.boards = nil
	return errors.Join(errs...)
}

func (m *Machine) isHive() bool { return m.config.XGMI && m.chip.hive != 0 && m.config.GPUs > 1 }
