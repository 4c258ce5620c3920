//go:build !linux

package fdshare

import (
	"errors"
	"os"
)

// An Offer is a descriptor that others can fetch.
type Offer struct{ Name Name }

// NewOffer is unsupported here.
func NewOffer(*os.File) (*Offer, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Offer) Close() error { return nil }

// Fetch is unsupported here.
func Fetch(Name) (*os.File, error) { return nil, errors.ErrUnsupported }

// FetchAny is unsupported here.
func FetchAny(Name) (*os.File, error) { return nil, errors.ErrUnsupported }

// NewPage is unsupported here.
func NewPage() (*os.File, error) { return nil, errors.ErrUnsupported }

// MapPage is unsupported here.
func MapPage(*os.File) ([]byte, error) { return nil, errors.ErrUnsupported }

// UnmapPage is unsupported here.
func UnmapPage([]byte) error { return errors.ErrUnsupported }
