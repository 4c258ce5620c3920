package hipapi

import (
	"github.com/rocgo/rocgo/hsa"
)

// A ChannelKind is the kind of number in a texel. The values are HIP's.
type ChannelKind uint32

// The kinds of channel.
const (
	ChannelSigned ChannelKind = iota
	ChannelUnsigned
	ChannelFloat
)

// A ChannelFormat has the bits of each channel of a texel. The first 1, 2 or 4 must
// be equal, and the rest 0. Integers have 8, 16 or 32 bits, and floats 16 or 32.
type ChannelFormat struct {
	X, Y, Z, W int
	Kind       ChannelKind
}

// channelTypes is indexed by a format of one channel.
var channelTypes = map[ChannelFormat]struct{ plain, normalized hsa.ChannelType }{
	{X: 8, Kind: ChannelSigned}:    {hsa.Int8, hsa.SNorm8},
	{X: 16, Kind: ChannelSigned}:   {hsa.Int16, hsa.SNorm16},
	{X: 32, Kind: ChannelSigned}:   {plain: hsa.Int32},
	{X: 8, Kind: ChannelUnsigned}:  {hsa.Uint8, hsa.UNorm8},
	{X: 16, Kind: ChannelUnsigned}: {hsa.Uint16, hsa.UNorm16},
	{X: 32, Kind: ChannelUnsigned}: {plain: hsa.Uint32},
	{X: 16, Kind: ChannelFloat}:    {plain: hsa.Float16},
	{X: 32, Kind: ChannelFloat}:    {plain: hsa.Float32},
}

func (f ChannelFormat) first() ChannelFormat { return ChannelFormat{X: f.X, Kind: f.Kind} }

func (f ChannelFormat) imageFormat() (hsa.ImageFormat, error) {
	format := hsa.ImageFormat{Type: channelTypes[f.first()].plain}
	switch [3]int{f.Y, f.Z, f.W} {
	case [3]int{}:
		format.Channels = 1
	case [3]int{f.X}:
		format.Channels = 2
	case [3]int{f.X, f.X, f.X}:
		format.Channels = 4
	}
	if format.TexelSize() == 0 {
		return format, refuse(ErrInvalidValue, "the format %+v is not 1, 2 or 4 equal channels of a known size and kind", f)
	}
	return format, nil
}
