package fdshare

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// fetchTimeout bounds the wait for an offering process that is stopped.
	fetchTimeout = 10 * time.Second
	// acceptPause is the rest after a failed accept, as when descriptors run out.
	acceptPause = 10 * time.Millisecond
)

// An Offer is a descriptor that others can fetch.
type Offer struct {
	Name     Name
	file     *os.File
	listener *os.File
	stopped  chan struct{}
}

func (n Name) address() *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: fmt.Sprintf("@rocgo-%x", n)}
}

// newSocket returns a socket that Go's poller waits on. Package net would bring
// in cgo's resolver, and with it dynamic linking.
func newSocket() (*os.File, int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socket", err)
	}
	return os.NewFile(uintptr(fd), "socket"), fd, nil
}

// NewOffer offers file until Close, and takes it over even if it fails.
func NewOffer(file *os.File) (*Offer, error) {
	o := &Offer{file: file, stopped: make(chan struct{})}
	_, _ = rand.Read(o.Name[:]) // never fails
	listener, fd, err := newSocket()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if err = unix.Bind(fd, o.Name.address()); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("listen", err), listener.Close(), file.Close())
	}
	o.listener = listener
	go o.serve()
	return o, nil
}

// whenReadable calls try each time that f may be readable, until it gives anything
// but EAGAIN.
func whenReadable(f *os.File, try func(fd int) error) (tried, waited error) {
	raw, waited := f.SyscallConn()
	if waited == nil {
		waited = raw.Read(func(fd uintptr) bool {
			tried = try(int(fd))
			return !errors.Is(tried, unix.EAGAIN)
		})
	}
	return tried, waited
}

func (o *Offer) serve() {
	defer close(o.stopped)
	for {
		switch failed, closed := whenReadable(o.listener, o.answer); {
		case closed != nil:
			return
		case failed != nil:
			time.Sleep(acceptPause)
		}
	}
}

func (o *Offer) answer(listener int) error {
	peer, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if err != nil {
		return err
	}
	defer unix.Close(peer)
	// A peer that is refused, or that has left, sees only the end of the stream.
	if _, err := checkUser(peer); err == nil {
		_ = unix.Sendmsg(peer, []byte{0}, unix.UnixRights(int(o.file.Fd())), nil, unix.MSG_NOSIGNAL)
	}
	return nil
}

func checkUser(socket int) (pid int, err error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	switch {
	case err != nil:
		return 0, os.NewSyscallError("getsockopt", err)
	case int(peer.Uid) != os.Geteuid():
		return 0, ErrOtherUser
	}
	return int(peer.Pid), nil
}

// Close ends the offer. Descriptors that have been fetched stay good.
func (o *Offer) Close() error {
	err := o.listener.Close()
	<-o.stopped
	return errors.Join(err, o.file.Close())
}

// Fetch returns a copy of the descriptor that another process offers.
func Fetch(name Name) (*os.File, error) { return fetch(name, false) }

// FetchAny also takes an offer of this process.
func FetchAny(name Name) (*os.File, error) { return fetch(name, true) }

func fetch(name Name, takesOwn bool) (*os.File, error) {
	socket, fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.Connect(fd, name.address()); errors.Is(err, unix.ECONNREFUSED) {
		return nil, ErrGone
	} else if err != nil {
		return nil, os.NewSyscallError("connect", err)
	}
	if pid, err := checkUser(fd); err != nil {
		return nil, err
	} else if pid == os.Getpid() && !takesOwn {
		return nil, ErrOwnOffer
	}
	if err := socket.SetReadDeadline(time.Now().Add(fetchTimeout)); err != nil {
		return nil, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	size := 0
	if err := errors.Join(whenReadable(socket, func(fd int) (err error) {
		_, size, _, _, err = unix.Recvmsg(fd, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
		return err
	})); err != nil {
		return nil, fmt.Errorf("the offering process does not answer: %w", err)
	}
	return parseRights(control[:size])
}

func parseRights(control []byte) (*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, ErrGone
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, ErrGone
	}
	for _, extra := range fds[1:] {
		_ = unix.Close(extra)
	}
	return os.NewFile(uintptr(fds[0]), "dma-buf"), nil
}
