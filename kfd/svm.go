package kfd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/rocgo/rocgo/kfd/internal/uapi"
)

// An SVMLocation is a place for pages: SVMHost, or a [GPUID] converted.
type SVMLocation uint32

// The locations that are no GPU.
const (
	SVMHost      SVMLocation = uapi.KFD_IOCTL_SVM_LOCATION_SYSMEM
	SVMUndefined SVMLocation = uapi.KFD_IOCTL_SVM_LOCATION_UNDEFINED // none, or not the same for all pages
)

// SVMAccess is what a GPU may do with pages.
type SVMAccess uint8

// The kinds of access.
const (
	SVMNoAccess      SVMAccess = iota
	SVMAccessInPlace           // use them where they are
	SVMAccessMoving            // use them, and with XNACK migrate them on a fault
)

var svmAccessTypes = [...]uint32{
	SVMNoAccess:      uapi.KFD_IOCTL_SVM_ATTR_NO_ACCESS,
	SVMAccessInPlace: uapi.KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE,
	SVMAccessMoving:  uapi.KFD_IOCTL_SVM_ATTR_ACCESS,
}

// SVMFlags are the switches of a range. A new one has HostAccess and Coherent.
type SVMFlags struct {
	HostAccess   bool // the CPU may use the pages
	Coherent     bool // fine-grained
	ExtCoherent  bool // atomics have system scope across devices
	ReadOnly     bool // for the GPUs
	Executable   bool // likewise
	ReadMostly   bool
	AlwaysMapped bool // on the GPUs, even with XNACK
}

func (f *SVMFlags) byBit() map[uint32]*bool {
	return map[uint32]*bool{
		uapi.KFD_IOCTL_SVM_FLAG_HOST_ACCESS:       &f.HostAccess,
		uapi.KFD_IOCTL_SVM_FLAG_COHERENT:          &f.Coherent,
		uapi.KFD_IOCTL_SVM_FLAG_EXT_COHERENT:      &f.ExtCoherent,
		uapi.KFD_IOCTL_SVM_FLAG_GPU_RO:            &f.ReadOnly,
		uapi.KFD_IOCTL_SVM_FLAG_GPU_EXEC:          &f.Executable,
		uapi.KFD_IOCTL_SVM_FLAG_GPU_READ_MOSTLY:   &f.ReadMostly,
		uapi.KFD_IOCTL_SVM_FLAG_GPU_ALWAYS_MAPPED: &f.AlwaysMapped,
	}
}

func (f SVMFlags) bits() (bits uint32) {
	for bit, on := range f.byBit() {
		bits |= flag(*on) * bit
	}
	return bits
}

// An SVMChange is one change to a range of shared virtual memory: ordinary pages
// that the GPUs reach at the CPU's addresses.
type SVMChange struct{ attribute uapi.SVMAttribute }

func svmChange(kind, value uint32) SVMChange {
	return SVMChange{uapi.SVMAttribute{Type: kind, Value: value}}
}

// SVMPrefer says where the pages should live. [SVMUndefined] takes that back.
func SVMPrefer(l SVMLocation) SVMChange {
	return svmChange(uapi.KFD_IOCTL_SVM_ATTR_PREFERRED_LOC, uint32(l))
}

// SVMPrefetch moves the pages now.
func SVMPrefetch(l SVMLocation) SVMChange {
	return svmChange(uapi.KFD_IOCTL_SVM_ATTR_PREFETCH_LOC, uint32(l))
}

// SVMGrant sets the access of an acquired GPU. An unknown kind grants none.
func SVMGrant(gpu GPUID, access SVMAccess) SVMChange {
	if int(access) >= len(svmAccessTypes) {
		access = SVMNoAccess
	}
	return svmChange(svmAccessTypes[access], uint32(gpu))
}

// SVMSet turns on the switches that are true in f, and leaves the others.
func SVMSet(f SVMFlags) SVMChange { return svmChange(uapi.KFD_IOCTL_SVM_ATTR_SET_FLAGS, f.bits()) }

// SVMClear turns off the switches that are true in f, and leaves the others.
func SVMClear(f SVMFlags) SVMChange { return svmChange(uapi.KFD_IOCTL_SVM_ATTR_CLR_FLAGS, f.bits()) }

// SetSVM applies changes, in one call, to whole pages of ordinary memory. They
// last until the pages are unmapped. The GPUs need [Node.SVM].
func (p *Process) SetSVM(addr Addr, size uint64, changes ...SVMChange) error {
	attributes := make([]uapi.SVMAttribute, len(changes))
	for i, c := range changes {
		attributes[i] = c.attribute
	}
	return p.svm(uapi.KFD_IOCTL_SVM_OP_SET_ATTR, addr, size, attributes)
}

// SVMState is what holds for all the pages of a range.
type SVMState struct {
	Preferred, Prefetched SVMLocation
	Flags                 SVMFlags
	Granularity           uint8       // the least
	Access                []SVMAccess // of each GPU that was asked about
}

// SVM reads the state of whole pages of ordinary memory, and the access of some
// acquired GPUs to them.
func (p *Process) SVM(addr Addr, size uint64, gpus ...GPUID) (SVMState, error) {
	list := []uapi.SVMAttribute{
		{Type: uapi.KFD_IOCTL_SVM_ATTR_PREFERRED_LOC}, {Type: uapi.KFD_IOCTL_SVM_ATTR_PREFETCH_LOC},
		{Type: uapi.KFD_IOCTL_SVM_ATTR_SET_FLAGS}, {Type: uapi.KFD_IOCTL_SVM_ATTR_GRANULARITY},
	}
	firstGPU := len(list)
	for _, gpu := range gpus {
		list = append(list, uapi.SVMAttribute{Type: uapi.KFD_IOCTL_SVM_ATTR_ACCESS, Value: uint32(gpu)})
	}
	if err := p.svm(uapi.KFD_IOCTL_SVM_OP_GET_ATTR, addr, size, list); err != nil {
		return SVMState{}, err
	}
	s := SVMState{Preferred: SVMLocation(list[0].Value), Prefetched: SVMLocation(list[1].Value), Granularity: uint8(list[3].Value)}
	for bit, on := range s.Flags.byBit() {
		*on = list[2].Value&bit != 0
	}
	// A GPU's access comes back in the place of the question's type.
	for _, answer := range list[firstGPU:] {
		s.Access = append(s.Access, SVMAccess(max(slices.Index(svmAccessTypes[:], answer.Type), 0)))
	}
	return s, nil
}

// svm leaves the driver's answers in attributes.
func (p *Process) svm(op uint32, addr Addr, size uint64, attributes []uapi.SVMAttribute) error {
	args := uapi.SVMArgs{StartAddr: uint64(addr), Size: size, Op: op, NAttr: uint32(len(attributes))}
	header := uapi.Bytes(&args)
	// The attributes follow the struct, and the request's size field counts them.
	const attributeSize = 8
	if limit := (uapi.IOC_SIZEMASK - len(header)) / attributeSize; len(attributes) > limit {
		return fmt.Errorf("kfd: %d SVM attributes are too many for one call; the limit is %d", len(attributes), limit)
	}
	arg, err := binary.Append(header, binary.NativeEndian, attributes)
	if err != nil {
		return err
	}
	request := uapi.AMDKFD_IOC_SVM + Request(len(attributes)*attributeSize)<<uapi.IOC_SIZESHIFT
	if err := p.ioctl("SVM", request, arg); errors.Is(err, syscall.EPERM) {
		return fmt.Errorf("%w (shared virtual memory needs CONFIG_HSA_AMD_SVM: %w)", err, errors.ErrUnsupported)
	} else if err != nil {
		return detailed(err, "on %d bytes at %#x", size, addr)
	}
	_, err = binary.Decode(arg[len(header):], binary.NativeEndian, attributes)
	return err
}
