package hsa

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

// discover makes an agent of each GPU that is visible and usable.
//
// Numbers mean what they mean to ROCr, which does not count a GPU whose render node
// is out of reach (topology_sysfs_check_node_supported), and does count one that it
// cannot drive.
func (s *System) discover(topology *kfd.Topology) error {
	var gpus []*kfd.Node
	numbers := make(map[*kfd.Node]int) // of the CPUs too
	for i := range topology.Nodes {
		node := &topology.Nodes[i]
		if node.Err != nil || node.IsGPU() {
			if err := s.process.driver.CheckGPU(node); err != nil {
				s.skipped = append(s.skipped, Skipped{node, err})
				continue
			}
			gpus = append(gpus, node)
		}
		numbers[node] = len(numbers)
	}
	gpus, err := s.filter(setting.Lookup("ROCR_VISIBLE_DEVICES"), rocrDialect, gpus)
	if err != nil {
		return err
	}
	for _, node := range gpus {
		agent, err := newAgent(s, topology, node)
		if err != nil {
			s.skipped = append(s.skipped, Skipped{node, err})
			continue
		}
		if err := s.applyOverride(agent, numbers[node]); err != nil {
			return err
		}
		s.agents = append(s.agents, agent)
	}
	return s.checkSomeLeft()
}

// checkSizes refuses a topology that queues and launches cannot be sized from.
func checkSizes(node *kfd.Node) error {
	for _, size := range []struct {
		name               string
		value, least, most uint32
	}{
		{"compute units", node.ComputeUnits(), node.XCCs, 4096},
		{"shader engines", node.ShaderEngines(), 1, 127},
		{"SIMDs in a compute unit", node.SIMDPerCU, 1, 16},
		{"waves in a SIMD", node.MaxWavesPerSIMD, 1, 64},
		{"lanes in a wave", node.WaveSize, 32, 64},
	} {
		if size.value < size.least || size.value > size.most {
			return fmt.Errorf("its topology has %d %s, which is not from %d to %d", size.value, size.name, size.least, size.most)
		}
	}
	return nil
}

// checkSomeLeft explains a system without agents.
func (s *System) checkSomeLeft() error {
	switch {
	case len(s.agents) > 0:
		return nil
	case len(s.skipped) == 0:
		return s.process.driver.MissingGPU()
	}
	return noUsableGPU(s.Skipped())
}

// noUsableGPU is [ErrNoUsableGPU] and each [Skipped].
type noUsableGPU []Skipped

// Error gives a reason once for the neighbours that share it, of which there can be 64.
func (e noUsableGPU) Error() string {
	var text strings.Builder
	text.WriteString(ErrNoUsableGPU.Error() + ": ")
	for i, s := range e {
		switch {
		case i == len(e)-1:
			text.WriteString(s.Error())
		case s.Reason.Error() == e[i+1].Reason.Error():
			text.WriteString(s.name() + ", ")
		default:
			text.WriteString(s.Error() + "; ")
		}
	}
	return text.String()
}

func (e noUsableGPU) Unwrap() []error {
	errs := []error{ErrNoUsableGPU}
	for _, s := range e {
		errs = append(errs, s)
	}
	return errs
}

// applyXNACK carries on in the driver's mode if that cannot be changed, as ROCr's
// BindXnackMode does.
func (s *System) applyXNACK() error {
	variable := setting.Lookup("HSA_XNACK")
	wanted, given, err := variable.Switch()
	if !given {
		return err
	}
	driver := s.process.driver
	if on, err := driver.XNACK(); err != nil || on == wanted {
		return err
	}
	switch err := driver.SetXNACK(wanted); {
	case errors.Is(err, syscall.EBUSY):
		s.warn("%v has no effect: the mode cannot change while this process has queues", variable)
	case errors.Is(err, errors.ErrUnsupported):
		s.warn("%v has no effect: %w", variable, err)
	default:
		return err
	}
	return nil
}

func (s *System) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Errorf(format, args...))
}

// Skipped returns the machine's other GPUs, in the order of the driver's topology.
func (s *System) Skipped() []Skipped {
	return slices.SortedFunc(slices.Values(s.skipped), func(a, b Skipped) int { return cmp.Compare(a.Node.Index, b.Node.Index) })
}

// Warnings returns what the environment asks for and does not get.
func (s *System) Warnings() []error { return slices.Clone(s.warnings) }
