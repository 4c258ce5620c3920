package hip

import (
	"cmp"
	"encoding/binary"
	"math"
	"structs"

	"github.com/rocgo/rocgo/hipapi"
)

// The values of hipLaunchAttributeID.
const (
	attributeAccessPolicy = 1
	attributeCooperative  = 2
	attributeSyncPolicy   = 3
	attributePriority     = 8
	attributeDomainMap    = 9
	attributeDomain       = 10
)

// launchAttribute is hipLaunchAttribute. Every value that is read is an int.
type launchAttribute struct {
	_     structs.HostLayout
	id    uint32
	_     uint32
	value int32
	_     [60]byte
}

// launchConfig is hipLaunchConfig_t.
type launchConfig struct {
	_           structs.HostLayout
	grid, block dim3
	sharedBytes int
	stream      handle
	attributes  list[launchAttribute]
	count       uint32
}

// All attributes but one only suggest something.
func (c *launchConfig) launchOf(function handle, arguments, extra list[address]) (*launch, error) {
	l := &launch{stream: c.stream, kernelParams: kernelParams{
		function: function, grid: c.grid, block: c.block, arguments: arguments, extra: extra, sharedBytes: sharedBytesOf(c.sharedBytes),
	}}
	attributes, err := c.attributes.of(int(c.count))
	for _, a := range attributes {
		switch a.id {
		case attributeCooperative:
			l.cooperative = a.value != 0
		case attributeAccessPolicy, attributePriority, attributeDomainMap, attributeDomain:
		default:
			return nil, errInvalidValue
		}
	}
	return l, err
}

func (t *thread) hipLaunchKernelExC(config optional[launchConfig], function handle, arguments list[address]) error {
	switch {
	case function == 0:
		return errInvalidDeviceFunction
	case config.p == nil:
		return hipapi.ErrInvalidConfiguration
	}
	l, err := config.p.launchOf(function, arguments, list[address]{})
	if err != nil {
		return err
	}
	return t.launch(l)
}

// HIP_LAUNCH_CONFIG differs only in that its size of shared memory has 32 bits.
func (t *thread) hipDrvLaunchKernelEx(config *launchConfig, function handle, arguments, extra list[address]) error {
	c := *config
	c.sharedBytes &= math.MaxUint32
	l, err := c.launchOf(function, arguments, extra)
	switch {
	case err != nil:
		return err
	case function == 0:
		return errInvalidHandle
	}
	return t.launch(l)
}

// accessPolicy is hipAccessPolicyWindow.
type accessPolicy struct {
	_        structs.HostLayout
	_        address
	_        uint32
	hitRatio float32
	onMiss   uint32
	size     int
}

// No GPU of AMD's has room for such a window.
func (p *accessPolicy) check() error {
	const persisting = 2
	return require(0 <= p.hitRatio && p.hitRatio <= 1 && p.onMiss != persisting && p.size == 0)
}

// withKernelNode calls use with what a node has for a kernel.
func withKernelNode(h handle, use func(*hipapi.Node, hipapi.KernelSpec, hipapi.KernelHints) error) error {
	return nodes.with(h, func(n *hipapi.Node) error {
		spec, _ := n.Spec()
		kernel, ok := spec.(hipapi.KernelSpec)
		hints, err := n.Hints()
		if !ok || err != nil {
			return errInvalidValue
		}
		return use(n, kernel, hints)
	})
}

func setCooperative(n *hipapi.Node, spec hipapi.KernelSpec, cooperative bool) error {
	spec.Config.Cooperative = cooperative
	return n.SetParams(hipapi.KernelNode(spec.Kernel, spec.Config, spec.Args))
}

func (*thread) hipGraphKernelNodeSetAttribute(h handle, id uint32, value *[32]byte) error {
	return withKernelNode(h, func(n *hipapi.Node, spec hipapi.KernelSpec, hints hipapi.KernelHints) error {
		switch number := int32(binary.NativeEndian.Uint32(value[:])); id {
		case attributeCooperative:
			hints.Cooperative = number
			if err := setCooperative(n, spec, number != 0); err != nil {
				return err
			}
		case attributePriority:
			hints.Priority = hipapi.Priority(number)
			if hints.Priority < hipapi.PriorityHigh || hints.Priority > hipapi.PriorityLow {
				return errInvalidValue
			}
		case attributeAccessPolicy:
			hints.AccessPolicy = *value
			if err := at[accessPolicy](addressOf(value[:])).check(); err != nil {
				return err
			}
		default:
			return errInvalidValue
		}
		return n.SetHints(hints)
	})
}

func (*thread) hipGraphKernelNodeGetAttribute(h handle, id uint32, value *[32]byte) error {
	return withKernelNode(h, func(_ *hipapi.Node, spec hipapi.KernelSpec, hints hipapi.KernelHints) error {
		switch id {
		case attributeCooperative:
			binary.NativeEndian.PutUint32(value[:], uint32(bit(spec.Config.Cooperative)*cmp.Or(hints.Cooperative, 1)))
		case attributePriority:
			binary.NativeEndian.PutUint32(value[:], uint32(hints.Priority))
		case attributeAccessPolicy:
			*value = hints.AccessPolicy
		default:
			return errInvalidValue
		}
		return nil
	})
}

func (*thread) hipGraphKernelNodeCopyAttributes(from, to handle) error {
	return withKernelNode(from, func(_ *hipapi.Node, source hipapi.KernelSpec, hints hipapi.KernelHints) error {
		return withKernelNode(to, func(n *hipapi.Node, spec hipapi.KernelSpec, _ hipapi.KernelHints) error {
			if err := setCooperative(n, spec, source.Config.Cooperative); err != nil {
				return err
			}
			return n.SetHints(hints)
		})
	})
}
