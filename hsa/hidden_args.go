package hsa

import (
	"encoding/binary"
	"slices"

	"github.com/rocgo/rocgo/hsa/codeobj"
	"github.com/rocgo/rocgo/kfd"
)

// hiddenKinds lists the hidden arguments that depend on the launch or the GPU,
// in the order of hiddenValues. A queue adds the pointers to what it owns. All
// others stay zero: the offsets because a grid starts at the origin,
// and other pointers so that a kernel which only lists them runs.
var hiddenKinds = [...]codeobj.ArgKind{
	codeobj.HiddenBlockCountX, codeobj.HiddenBlockCountY, codeobj.HiddenBlockCountZ,
	codeobj.HiddenGroupSizeX, codeobj.HiddenGroupSizeY, codeobj.HiddenGroupSizeZ,
	codeobj.HiddenRemainderX, codeobj.HiddenRemainderY, codeobj.HiddenRemainderZ,
	codeobj.HiddenGridDims, codeobj.HiddenDynamicLDSSize,
	codeobj.HiddenPrivateBase, codeobj.HiddenSharedBase,
}

func (k *Kernel) hiddenValues(s *Shape) [len(hiddenKinds)]uint32 {
	apertures := k.Agent().gpu.Apertures()
	return [...]uint32{
		s.wholeGroups(0), s.wholeGroups(1), s.wholeGroups(2),
		s.GroupSize[0], s.GroupSize[1], s.GroupSize[2],
		uint32(s.LastGroup[0]), uint32(s.LastGroup[1]), uint32(s.LastGroup[2]),
		gridDimensions, s.DynamicLDS,
		uint32(apertures.Scratch >> 32), uint32(apertures.LDS >> 32),
	}
}

// hiddenArg is a place in the argument block for one of hiddenValues.
type hiddenArg struct {
	offset uint32
	value  uint8
	short  bool // 16 bits, not 32
}

type hiddenPointer struct {
	offset uint32
	addr   kfd.Addr
}

func (k *Kernel) planHiddenArgs() {
	k.queuePointer, k.hostcallPointer = -1, -1
	for _, arg := range k.info.Hidden {
		switch {
		case arg.Size != 8:
		case arg.Kind == codeobj.HiddenQueuePtr:
			k.queuePointer = int(arg.Offset)
		case arg.Kind == codeobj.HiddenHostcallBuffer && k.Agent().HasHostcalls():
			k.hostcallPointer = int(arg.Offset)
		case arg.Kind == codeobj.HiddenHostcallBuffer:
			k.pointers = append(k.pointers, hiddenPointer{arg.Offset, noHostcalls})
		case arg.Kind == codeobj.HiddenHeap:
			k.pointers = append(k.pointers, hiddenPointer{arg.Offset, k.executable.heap})
		case arg.Kind == codeobj.HiddenPrintfBuffer:
			k.printsToBuffer = true
		}
		if i := slices.Index(hiddenKinds[:], arg.Kind); i >= 0 && arg.Size >= 2 {
			k.hidden = append(k.hidden, hiddenArg{offset: arg.Offset, value: uint8(i), short: arg.Size < 4})
		}
	}
}

func (k *Kernel) putHiddenArgs(args []byte, s *Shape) {
	for _, p := range k.pointers {
		binary.LittleEndian.PutUint64(args[p.offset:], uint64(p.addr))
	}
	values := k.hiddenValues(s)
	for _, arg := range k.hidden {
		if arg.short {
			binary.LittleEndian.PutUint16(args[arg.offset:], uint16(values[arg.value]))
		} else {
			binary.LittleEndian.PutUint32(args[arg.offset:], values[arg.value])
		}
	}
}

// WithPointer returns a copy of the dispatch with an address in a hidden argument, if the kernel has that.
func (d *Dispatch) WithPointer(kind codeobj.ArgKind, addr kfd.Addr) *Dispatch {
	c := d.Clone()
	for _, arg := range d.kernel.info.Hidden {
		if arg.Kind == kind {
			binary.LittleEndian.PutUint64(c.args[arg.Offset:], uint64(addr))
		}
	}
	return c
}
