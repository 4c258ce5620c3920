package roc

// A Backing is what lies behind a range of addresses, and keeps it there until it is freed. The
// floors above need not know which kind they have.
//
//	*Buffer       carved from a block or a whole one, pinned, managed or imported
//	*Image        texels, in a buffer of their own or in other memory
//	*Reservation  addresses at which [Physical] memory is mapped
//	Borrowed      memory that someone else frees
type Backing interface {
	// Span returns all of the range.
	Span() Span
	// Resolve returns a part of the range as the commands of a device must name it, or why they cannot.
	Resolve(d *Device, part Span) (Span, error)
	// Share lets a peer's kernels and engines reach the memory.
	Share(peer *Device) error
	// Free gives the memory up. No queued work may use it any more.
	Free() error
}

// Resolve returns the part as it is: commands find their own way to a peer's memory.
func (m *Memory) Resolve(_ *Device, part Span) (Span, error) { return part, nil }

// Borrowed is the [Backing] of memory that belongs to someone else, such as a program's variable.
type Borrowed struct{ *Memory }

// Free does nothing.
func (Borrowed) Free() error { return nil }
