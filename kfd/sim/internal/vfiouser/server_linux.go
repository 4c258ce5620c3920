package vfiouser

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

var le = binary.LittleEndian

// A Region is one of a device's address ranges. The first six are its BARs.
type Region uint32

// ConfigSpace is the region of the PCI configuration registers.
const ConfigSpace Region = 7

const regionCount = 9

// A Device is a PCI function with one MSI vector.
type Device interface {
	// Region returns a region's size, and a file if the guest may map it.
	Region(r Region) (size uint64, file *os.File)
	// Read and Write access bytes that lie within a region.
	Read(r Region, offset uint64, data []byte)
	Write(r Region, offset uint64, data []byte)
	// MapDMA says that a range of bus addresses leads to a file, which lasts for the call.
	MapDMA(address, size uint64, file *os.File, offset uint64) error
	// UnmapDMA undoes a MapDMA at that address, if there was one.
	UnmapDMA(address uint64) error
	// SetMSI hands over the eventfd that raises the interrupt, or nil.
	SetMSI(event *os.File)
}

type command uint16

const (
	commandVersion    command = 1
	commandMapDMA     command = 2
	commandUnmapDMA   command = 3
	commandDeviceInfo command = 4
	commandRegionInfo command = 5
	commandIRQInfo    command = 7
	commandSetIRQs    command = 8
	commandRead       command = 9
	commandWrite      command = 10
)

// leastBytes has the size of the fixed part of each command's body.
var leastBytes = map[command]int{
	commandVersion: 4, commandMapDMA: 32, commandUnmapDMA: 24, commandDeviceInfo: 16, commandRegionInfo: 32,
	commandIRQInfo: 16, commandSetIRQs: 20, commandRead: 16, commandWrite: 16,
}

const (
	headerBytes  = 16
	maxDataBytes = 1 << 20 // the protocol's default for max_data_xfer_size

	flagReply   = 1
	flagNoReply = 1 << 4
	flagError   = 1 << 5

	irqMSI = 1
)

// A message is the body of a command or a reply, and the file that goes with it.
type message struct {
	body []byte
	file *os.File
}

// Serve answers commands until the other side closes the connection.
func Serve(conn *net.UnixConn, d Device) error {
	for {
		var header [headerBytes]byte
		request, err := receive(conn, &header)
		if err == nil {
			reply, errno := answer(d, command(le.Uint16(header[2:])), request)
			if le.Uint32(header[8:])&flagNoReply == 0 {
				err = send(conn, header, reply, errno)
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("vfio-user: %w", err)
		}
	}
}

func receive(conn *net.UnixConn, header *[headerBytes]byte) (message, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := conn.ReadMsgUnix(header[:], control)
	if err != nil {
		return message{}, err
	}
	if _, err := io.ReadFull(conn, header[n:]); err != nil {
		return message{}, err
	}
	size := le.Uint32(header[4:])
	if size < headerBytes || size > 2*maxDataBytes {
		return message{}, fmt.Errorf("a message claims %d bytes", size)
	}
	m := message{body: make([]byte, size-headerBytes)}
	if _, err := io.ReadFull(conn, m.body); err != nil {
		return message{}, err
	}
	if controlBytes > 0 {
		m.file, err = passedFile(control[:controlBytes])
	}
	return m, err
}

func passedFile(control []byte) (*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "vfio-user"), nil
}

func send(conn *net.UnixConn, header [headerBytes]byte, reply message, errno unix.Errno) error {
	flags := uint32(flagReply)
	if errno != 0 {
		flags |= flagError
	}
	copy(header[4:], words(uint32(headerBytes+len(reply.body)), flags, uint32(errno)))
	var rights []byte
	if reply.file != nil {
		rights = unix.UnixRights(int(reply.file.Fd()))
	}
	_, _, err := conn.WriteMsgUnix(append(header[:], reply.body...), rights, nil)
	return err
}

// answer carries out a command, and owns its file.
func answer(d Device, c command, request message) (message, unix.Errno) {
	body := request.body
	least, known := leastBytes[c]
	if c == commandSetIRQs && len(body) >= least && le.Uint32(body[8:]) == irqMSI {
		d.SetMSI(request.file)
		return message{}, 0
	}
	if request.file != nil {
		defer request.file.Close()
	}
	if !known {
		return message{}, unix.ENOTSUP
	}
	if len(body) < least {
		return message{}, unix.EINVAL
	}

	switch c {
	case commandVersion:
		return message{body: append(body[:4], `{"capabilities":{"max_msg_fds":1}}`+"\x00"...)}, 0
	case commandMapDMA:
		// Ranges without a file are ROMs and other devices' registers.
		if request.file != nil && d.MapDMA(le.Uint64(body[16:]), le.Uint64(body[24:]), request.file, le.Uint64(body[8:])) != nil {
			return message{}, unix.ENOMEM
		}
	case commandUnmapDMA:
		if d.UnmapDMA(le.Uint64(body[8:])) != nil {
			return message{}, unix.EINVAL
		}
		return message{body: body}, 0
	case commandDeviceInfo:
		const isPCI, irqKinds = 2, 5
		return message{body: words(16, isPCI, regionCount, irqKinds)}, 0
	case commandRegionInfo:
		return regionInfo(d, Region(le.Uint32(body[8:]))), 0
	case commandIRQInfo:
		const byEventFD = 1
		kind, vectors := le.Uint32(body[8:]), uint32(0)
		if kind == irqMSI {
			vectors = 1
		}
		return message{body: words(16, byEventFD, kind, vectors)}, 0
	case commandRead, commandWrite:
		return access(d, c, body)
	}
	return message{}, 0
}

func regionInfo(d Device, r Region) message {
	const readWrite, mappable = 3, 4
	size, file := d.Region(r)
	var flags uint32
	if size > 0 {
		flags = readWrite
	}
	if file != nil {
		flags |= mappable
	}
	return message{words(32, flags, uint32(r), 0, uint32(size), uint32(size>>32), 0, 0), file}
}

func access(d Device, c command, body []byte) (message, unix.Errno) {
	offset, r, count := le.Uint64(body), Region(le.Uint32(body[8:])), uint64(le.Uint32(body[12:]))
	where, data := body[:16], body[16:]
	size, _ := d.Region(r)
	if count > maxDataBytes || offset > size || count > size-offset || c == commandWrite && count != uint64(len(data)) {
		return message{}, unix.EINVAL
	}
	if c == commandWrite {
		d.Write(r, offset, data)
		return message{body: where}, 0
	}
	data = make([]byte, count)
	d.Read(r, offset, data)
	return message{body: append(where, data...)}, 0
}

func words(values ...uint32) (b []byte) {
	for _, v := range values {
		b = le.AppendUint32(b, v)
	}
	return b
}
