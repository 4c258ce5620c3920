package kfd

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/rocgo/rocgo/internal/setting"
)

const (
	driverVariable = "ROCGO_DRIVER"
	defaultDriver  = "kfd"
	maxURIBytes    = 4096
)

// driverInfo describes a registered driver.
type driverInfo struct{ Name, Description string }

type opener func(*url.URL) (Driver, error)

type registration struct {
	description string
	open        opener
}

// A registry holds the drivers, and the processes that they have reached.
type registry struct {
	mu        sync.Mutex
	drivers   map[string]registration
	processes map[Driver]*Process
}

var global = newRegistry()

func newRegistry() *registry {
	return &registry{
		drivers:   map[string]registration{defaultDriver: {"the amdgpu driver of the Linux kernel", openKernel}},
		processes: map[Driver]*Process{},
	}
}

// Register makes a driver available under a name, which is the scheme of its
// URIs and so in lower case. Each [Open] of such a URI calls open with it.
//
// A name that is registered twice, or with a nil function, cannot be opened.
func Register(name, description string, open func(*url.URL) (Driver, error)) {
	global.register(name, description, open)
}

// Open connects to the driver that uri names, as "name" or "name://...". The
// empty URI stands for the environment variable ROCGO_DRIVER, or without that
// for "kfd", the kernel. Quotes and spaces around either do not count.
//
// URIs that lead to equal [Driver] values give the same Process. A failure is
// not remembered. Open can succeed where the driver has no GPU to offer; see
// [Process.MissingGPU].
//
// Before KFD 1.13, or if XNACK is on, it acquires every GPU, which the kernel then takes
// for granted. See [ErrUnsafeDriver].
func Open(uri string) (*Process, error) {
	if variable := setting.Lookup(driverVariable); setting.Clean(uri) == "" && variable.Text() != "" {
		p, err := global.open(variable.Text())
		if errors.Is(err, ErrBadURI) || errors.Is(err, ErrUnknownDriver) {
			err = fmt.Errorf("%v: %w", variable, err)
		}
		return p, err
	}
	return global.open(cmp.Or(setting.Clean(uri), defaultDriver))
}

func (r *registry) register(name, description string, open opener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, taken := r.drivers[name]; taken {
		open = refuse("driver %q is registered more than once", name)
	} else if open == nil {
		open = refuse("driver %q is registered without a function to open it", name)
	}
	r.drivers[name] = registration{description, open}
}

func refuse(format, name string) opener {
	return func(*url.URL) (Driver, error) { return nil, fmt.Errorf("kfd: "+format, name) }
}

func (r *registry) list() []driverInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := make([]driverInfo, 0, len(r.drivers))
	for name, d := range r.drivers {
		list = append(list, driverInfo{name, d.description})
	}
	slices.SortFunc(list, func(a, b driverInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func (r *registry) open(uri string) (*Process, error) {
	u, err := parseURI(uri)
	if err != nil {
		return nil, err
	}
	open, err := r.lookUp(u.Scheme)
	if err != nil {
		return nil, err
	}
	driver, err := open(u)
	if err != nil {
		return nil, err
	}
	if driver == nil || !reflect.ValueOf(driver).Comparable() {
		return nil, fmt.Errorf("kfd: driver %q returned %T, which is not a comparable Driver", u.Scheme, driver)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.processes[driver]
	if p == nil {
		if p, err = newProcess(driver); err != nil {
			return nil, err
		}
		r.processes[driver] = p
	}
	if err := p.makeSafe(); err != nil {
		return nil, err
	}
	return p, nil
}

func (r *registry) lookUp(name string) (opener, error) {
	r.mu.Lock()
	d, ok := r.drivers[name]
	r.mu.Unlock()
	if ok {
		return d.open, nil
	}
	var known []string
	for _, d := range r.list() {
		known = append(known, d.Name)
	}
	return nil, fmt.Errorf("kfd: %w %q (this program has: %s)", ErrUnknownDriver, name, strings.Join(known, ", "))
}

func parseURI(uri string) (*url.URL, error) {
	if len(uri) > maxURIBytes {
		return nil, fmt.Errorf("kfd: %w: it has %d bytes, and the limit is %d", ErrBadURI, len(uri), maxURIBytes)
	}
	if !strings.ContainsAny(uri, ":/?#") {
		return &url.URL{Scheme: strings.ToLower(uri)}, nil
	}
	u, err := url.Parse(uri)
	if err != nil {
		return nil, fmt.Errorf("kfd: %w: %w", ErrBadURI, err)
	}
	if u.Scheme == "" || !strings.HasPrefix(uri[len(u.Scheme):], "://") {
		return nil, fmt.Errorf("kfd: %w %q: the form is name or name://device?option=value", ErrBadURI, uri)
	}
	return u, nil
}

func openKernel(u *url.URL) (Driver, error) {
	if *u != (url.URL{Scheme: u.Scheme}) {
		return nil, fmt.Errorf("kfd: %w %q: driver %q takes no device and no options", ErrBadURI, u, u.Scheme)
	}
	return kernelDriver()
}
