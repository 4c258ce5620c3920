package kernel

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim/internal/extent"
	"github.com/rocgo/rocgo/kfd/sim/internal/gpu"
	"github.com/rocgo/rocgo/kfd/sim/internal/hostmem"
)

// svmRange holds the attributes of shared virtual memory. The pages stay in host
// memory wherever they are asked to go.
type svmRange struct {
	preferred, prefetched uint32
	flags                 uint32
	granularity           uint32
	access, inPlace       uint64 // a bit for each GPU
}

type svmExtent = extent.Extent[gpu.Address, svmRange]

// defaultRange is svm_range_set_default_attributes.
func (p *Process) defaultRange() svmRange {
	r := svmRange{
		preferred: uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED, prefetched: uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED,
		flags: uapi.KFD_IOCTL_SVM_FLAG_HOST_ACCESS | uapi.KFD_IOCTL_SVM_FLAG_COHERENT, granularity: 9,
	}
	if p.xnack {
		r.access = ^uint64(0)
	}
	return r
}

func (r *svmRange) reaches(d *device) bool { return (r.access|r.inPlace)>>d.Index&1 != 0 }

func (p *Process) isSVM(start, size uint64) bool {
	return len(p.svm.Overlapping(gpu.Address(start), gpu.Address(start+size))) > 0
}

// svmAttributes is kfd_ioctl_svm.
func (c call) svmAttributes(a *uapi.SVMArgs) error {
	const attributeBytes = 8
	list := c.arg[min(len(c.arg), len(uapi.Bytes(a))):]
	switch {
	case uint64(len(list)) < attributeBytes*uint64(a.NAttr):
		return unix.EINVAL
	case !c.config.SVM:
		return unix.EPERM
	case a.StartAddr == 0 || a.Size == 0 || (a.StartAddr|a.Size)%pageBytes != 0 || a.Op > uapi.KFD_IOCTL_SVM_OP_GET_ATTR:
		return unix.EINVAL
	case !c.ordinaryMemory(hostmem.Addr(a.StartAddr), a.Size):
		return unix.EFAULT
	}
	start, end := gpu.Address(a.StartAddr), gpu.Address(a.StartAddr+a.Size)
	for _, d := range c.devices {
		if len(d.mapped.Overlapping(start, end)) > 0 {
			return unix.EADDRINUSE
		}
	}
	attributes := make([]uapi.SVMAttribute, a.NAttr)
	for i := range attributes {
		copy(uapi.Bytes(&attributes[i]), list[attributeBytes*i:])
	}
	if a.Op == uapi.KFD_IOCTL_SVM_OP_SET_ATTR {
		c.checkKeptFromChildren(hostmem.Addr(start), hostmem.Addr(end), true)
		return c.setSVM(start, end, attributes)
	}
	for i, attribute := range attributes {
		if err := c.getSVM(c.svmPieces(start, end), &attribute); err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(list[attributeBytes*i:], attribute.Type)
		binary.LittleEndian.PutUint32(list[attributeBytes*i+4:], attribute.Value)
	}
	return nil
}

// svmPieces cuts a range into pieces of equal attributes, with defaults in the gaps.
func (p *Process) svmPieces(start, end gpu.Address) []svmExtent {
	var pieces []svmExtent
	for _, e := range p.svm.Overlapping(start, end) {
		if start < e.Start {
			pieces = append(pieces, svmExtent{Start: start, End: e.Start, Value: p.defaultRange()})
		}
		pieces = append(pieces, svmExtent{Start: max(start, e.Start), End: min(end, e.End), Value: e.Value})
		start = e.End
	}
	if start < end {
		pieces = append(pieces, svmExtent{Start: start, End: end, Value: p.defaultRange()})
	}
	return pieces
}

func (p *Process) setSVM(start, end gpu.Address, attributes []uapi.SVMAttribute) error {
	pieces := p.svmPieces(start, end)
	for i := range pieces {
		for _, attribute := range attributes {
			if err := p.applySVM(&pieces[i].Value, attribute); err != nil {
				return err
			}
		}
	}
	for _, e := range pieces {
		p.checkAcquired(ruleAcquiredForSVM, e.Value.reaches)
		p.svm.Set(e.Start, e.End, e.Value)
		// This is svm_range_get_pte_flags, for system memory.
		pages := gpu.Pages{
			Writable:   e.Value.flags&uapi.KFD_IOCTL_SVM_FLAG_GPU_RO == 0,
			Executable: e.Value.flags&uapi.KFD_IOCTL_SVM_FLAG_GPU_EXEC != 0,
			Borrowed:   !p.mappings.Covers(hostmem.Addr(e.Start), hostmem.Addr(e.End)),
		}
		coherent := e.Value.flags&(uapi.KFD_IOCTL_SVM_FLAG_COHERENT|uapi.KFD_IOCTL_SVM_FLAG_EXT_COHERENT) != 0
		for _, d := range p.devices {
			pages.Cached = !coherent && !d.board.Model.HostAlwaysDirect
			if e.Value.reaches(d) {
				d.table.Map(e.Start, e.End, hostmem.Addr(e.Start), pages)
			} else {
				d.table.Unmap(e.Start, e.End)
			}
		}
	}
	return nil
}

// applySVM is svm_range_check_attr and svm_range_apply_attrs.
func (p *Process) applySVM(r *svmRange, a uapi.SVMAttribute) error {
	d := p.device(a.Value)
	valid := true
	switch a.Type {
	case uapi.KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
		r.preferred = a.Value
		valid = d != nil || a.Value == uapi.KFD_IOCTL_SVM_LOCATION_SYSMEM || a.Value == uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED
	case uapi.KFD_IOCTL_SVM_ATTR_PREFETCH_LOC:
		r.prefetched = a.Value
		valid = d != nil || a.Value == uapi.KFD_IOCTL_SVM_LOCATION_SYSMEM
	case uapi.KFD_IOCTL_SVM_ATTR_ACCESS, uapi.KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE, uapi.KFD_IOCTL_SVM_ATTR_NO_ACCESS:
		if d == nil {
			return unix.EINVAL
		}
		bit := uint64(1) << d.Index
		r.access, r.inPlace = r.access&^bit, r.inPlace&^bit
		switch a.Type {
		case uapi.KFD_IOCTL_SVM_ATTR_ACCESS:
			r.access |= bit
		case uapi.KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE:
			r.inPlace |= bit
		}
	case uapi.KFD_IOCTL_SVM_ATTR_SET_FLAGS:
		r.flags |= a.Value
	case uapi.KFD_IOCTL_SVM_ATTR_CLR_FLAGS:
		r.flags &^= a.Value
	case uapi.KFD_IOCTL_SVM_ATTR_GRANULARITY:
		r.granularity = min(a.Value, 0x3f)
	default:
		valid = false
	}
	if !valid {
		return unix.EINVAL
	}
	return nil
}

// getSVM is svm_range_get_attr: it answers with what all pieces have in common.
func (p *Process) getSVM(pieces []svmExtent, a *uapi.SVMAttribute) error {
	common, anyFlags := pieces[0].Value, uint32(0)
	for _, e := range pieces {
		r := e.Value
		if r.preferred != common.preferred {
			common.preferred = uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED
		}
		if r.prefetched != common.prefetched {
			common.prefetched = uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED
		}
		common.flags, anyFlags = common.flags&r.flags, anyFlags|r.flags
		common.access, common.inPlace = common.access&r.access, common.inPlace&r.inPlace
		common.granularity = min(common.granularity, r.granularity)
	}
	switch a.Type {
	case uapi.KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
		a.Value = common.preferred
	case uapi.KFD_IOCTL_SVM_ATTR_PREFETCH_LOC:
		a.Value = common.prefetched
	case uapi.KFD_IOCTL_SVM_ATTR_SET_FLAGS:
		a.Value = common.flags
	case uapi.KFD_IOCTL_SVM_ATTR_CLR_FLAGS:
		a.Value = ^anyFlags
	case uapi.KFD_IOCTL_SVM_ATTR_GRANULARITY:
		a.Value = common.granularity
	case uapi.KFD_IOCTL_SVM_ATTR_ACCESS:
		switch d := p.device(a.Value); {
		case d == nil:
			return unix.EINVAL
		case common.inPlace>>d.Index&1 != 0:
			a.Type = uapi.KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE
		case common.access>>d.Index&1 == 0:
			a.Type = uapi.KFD_IOCTL_SVM_ATTR_NO_ACCESS
		}
	default:
		return unix.EINVAL
	}
	return nil
}

// dropSVM is svm_range_unmap_from_cpu.
func (p *Process) dropSVM(start, end gpu.Address) {
	for _, e := range p.svm.Overlapping(start, end) {
		for _, d := range p.devices {
			d.table.Unmap(max(start, e.Start), min(end, e.End))
		}
	}
	p.svm.Delete(start, end)
	p.retried.Delete(start, end)
}

// svmSaveArea is kfd_queue_buffer_svm_get.
func (p *Process) svmSaveArea(d *device, start, end gpu.Address) bool {
	return p.config.Minor >= minorSVMSaveArea && start < end && p.svm.Covers(start, end) &&
		!slices.ContainsFunc(p.svm.Overlapping(start, end), func(e svmExtent) bool {
			return !e.Value.reaches(d) || e.Value.flags&uapi.KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED == 0
		})
}
