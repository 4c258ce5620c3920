package vfiouser

import (
	"bytes"
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// memory is a device whose first BAR is plain bytes.
type memory struct{ bytes [16]byte }

func (m *memory) Region(r Region) (uint64, *os.File) {
	if r != 0 {
		return 0, nil
	}
	return uint64(len(m.bytes)), nil
}

func (m *memory) Read(_ Region, offset uint64, data []byte) { copy(data, m.bytes[offset:][:len(data)]) }
func (m *memory) Write(_ Region, offset uint64, data []byte) {
	copy(m.bytes[offset:][:len(data)], data)
}
func (*memory) MapDMA(_, _ uint64, _ *os.File, _ uint64) error { return nil }
func (*memory) UnmapDMA(uint64) error                          { return nil }
func (*memory) SetMSI(*os.File)                                {}

func frame(c command, flags uint32, errno unix.Errno, body ...uint32) []byte {
	return words(append([]uint32{uint32(c)<<16 | 7, uint32(headerBytes + 4*len(body)), flags, uint32(errno)}, body...)...)
}

// converse returns all that the server answers to some bytes.
func converse(t *testing.T, input []byte) ([]byte, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends [2]*net.UnixConn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		conn, err := net.FileConn(file)
		file.Close()
		if err != nil {
			t.Fatal(err)
		}
		ends[i] = conn.(*net.UnixConn)
	}
	defer ends[0].Close()
	served := make(chan error)
	go func() {
		err := Serve(ends[1], new(memory))
		ends[1].Close()
		served <- err
	}()
	go func() {
		_, _ = ends[0].Write(input) // The server may leave early.
		_ = ends[0].CloseWrite()
	}()
	output, _ := io.ReadAll(ends[0])
	return output, <-served
}

var conversation = [][2][]byte{
	{frame(commandWrite, flagNoReply, 0, 4, 0, 0, 4, 0xabcd), nil},
	{frame(commandRead, 0, 0, 4, 0, 0, 4), frame(commandRead, flagReply, 0, 4, 0, 0, 4, 0xabcd)},
	{frame(commandRead, 0, 0, 14, 0, 0, 4), frame(commandRead, flagReply|flagError, unix.EINVAL)},
	{frame(commandRegionInfo, 0, 0, 32), frame(commandRegionInfo, flagReply|flagError, unix.EINVAL)},
	{frame(99, 0, 0), frame(99, flagReply|flagError, unix.ENOTSUP)},
}

func TestConversation(t *testing.T) {
	var input, want []byte
	for _, turn := range conversation {
		input, want = slices.Concat(input, turn[0]), slices.Concat(want, turn[1])
	}
	if got, err := converse(t, input); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}
	if _, err := converse(t, words(1, 1<<30, 0, 0)); err == nil {
		t.Error("a message of 1 GiB was waited for")
	}
}

func FuzzServe(f *testing.F) {
	for _, turn := range conversation {
		f.Add(turn[0])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		output, _ := converse(t, input)
		if len(output) > 0 && (len(output) < headerBytes || le.Uint32(output[8:])&flagReply == 0) {
			t.Errorf("%x is no reply", output)
		}
	})
}
