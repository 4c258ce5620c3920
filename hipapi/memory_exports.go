package hipapi

import (
	"errors"
	"sync"

	"github.com/rocgo/rocgo/hipapi/internal/fdshare"
	"github.com/rocgo/rocgo/hsa"
)

// exports is the allocations that other processes can open by a handle. Close must withdraw them.
type exports struct {
	mu     sync.Mutex
	offers map[*allocation]offer // nil once closed
}

// offer is an allocation's dma-buf, as other processes can fetch it.
type offer struct {
	*fdshare.Offer
	offset uint64
}

func (x *exports) offer(a *allocation) (offer, error) {
	a.state.set(exported)
	x.mu.Lock()
	defer x.mu.Unlock()
	o, exists := x.offers[a]
	switch {
	case exists:
		return o, nil
	case x.offers == nil:
		return o, hsa.ErrClosed
	case a.Removed():
		return o, refuse(ErrInvalidValue, "%v has been freed", a)
	}
	file, offset, err := a.ownBuffer().Export(true)
	if err != nil {
		return o, err
	}
	if o.Offer, err = fdshare.NewOffer(file); err != nil {
		return o, err
	}
	o.offset = offset
	x.offers[a] = o
	return o, nil
}

// withdraw keeps further processes from opening an allocation that is being freed.
func (x *exports) withdraw(a *allocation) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	o, exists := x.offers[a]
	if !exists {
		return nil
	}
	delete(x.offers, a)
	return o.Close()
}

func (x *exports) close() (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, o := range x.offers {
		err = errors.Join(err, o.Close())
	}
	x.offers = nil
	return err
}
