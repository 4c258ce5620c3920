package shader

// Launch is what the command processor takes from one dispatch packet. The
// caller has checked it: sizes are at least 1, and a group has at most 1024
// work-items and no more LDS than its GPU allows.
type Launch struct {
	Descriptor   Address   // the packet's kernel_object
	Grid         [3]uint32 // in work-items; the last group of an axis may be partial
	Group        [3]uint16
	LDSBytes     uint32 // per group
	PrivateBytes uint32 // per work-item
	Kernarg      Address
	Packet       Address
	ID           uint64  // the packet's index in its queue
	Watcher      Watcher // may be nil
}

// Queue is what the dispatches of one hardware queue share. The engine keeps
// one for each queue and passes it to every Start. A dispatch copies Scratch as
// it starts, and reads the other fields as it runs.
type Queue struct {
	Memory  Memory
	Address Address // of the amd_queue_t

	// SharedAperture and PrivateAperture are the bases of the two 4 GiB windows
	// in which a flat address means LDS and scratch.
	SharedAperture, PrivateAperture Address

	Scratch Scratch

	// Replays says that Memory may give [ErrReplay] for anything but scratch. A wave then
	// asks for all the pages of an instruction before it changes anything.
	Replays bool

	// ResidentWaves is how many waves the GPU holds at once. Zero stands for the largest GPU.
	ResidentWaves int

	// TrapHandler and TrapMemory are the TBA and TMA of SET_TRAP_HANDLER, or zero.
	TrapHandler, TrapMemory Address

	// Doorbell is the id that a wave gets when it asks for its queue's doorbell.
	Doorbell uint32

	// GWS is the global wave sync that the driver has given to the queue, or nil.
	GWS *GWS

	// Interrupt receives the low 24 bits of M0 for each s_sendmsg MSG_INTERRUPT,
	// and whether the trap handler sent it. It is called from within Run, and may
	// be nil.
	Interrupt func(data uint32, privileged bool)

	// Clock gives the 100 MHz counter that kernels read. If it is nil they see
	// one that starts with the core. Any goroutine may call it.
	Clock func() uint64

	slots scratchSlots
}

// Scratch is a queue's private memory, as the amd_queue_t describes it. Each
// resident wave of a kernel that enables its private segment holds one of Waves
// slots; dispatches that overlap on a queue never hold the same one. Slots are
// handed out from the last, so that a count that overruns the buffer shows.
type Scratch struct {
	Base       Address
	WaveBytes  uint32    // COMPUTE_TMPRING_SIZE.WAVESIZE, in bytes
	Waves      uint32    // slots in all, over every shader engine
	Descriptor [4]uint32 // the buffer resource that gfx90a and gfx10 kernels receive
}

// State is how a call of Run left a dispatch.
type State uint8

const (
	// Running means that the budget ran out, or that every wave that could run
	// is waiting for memory to change. Call Run again.
	Running State = iota
	// Finished means that every wave of the grid has ended.
	Finished
	// Halted means that the dispatch will never finish: each resident wave has
	// halted, or waits at a barrier for one that has.
	Halted
)
