package test

import (
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// peerMachines says of each whether its GPUs have a link.
var peerMachines = map[string]bool{
	"?gpus=2&peer=xgmi": true, "?gpus=2&peer=xgmi&bar=small&svm=off": true, "?gpus=2&peer=pcie&svm=off": true,
	"?gpus=2&peer=none&bar=small&svm=off": false, "?gpus=2&peer=none": false,
}

// eachPeerMachine runs a test on each of those, or on the first two real GPUs.
func eachPeerMachine(t *testing.T, test func(t *testing.T, variant string, linked bool)) {
	if !rig.Simulated() {
		owner, peer := rig.OpenTwo(t)
		test(t, "", peer.LinkedTo(owner))
		return
	}
	for variant, linked := range peerMachines {
		t.Run(variant, func(t *testing.T) { test(t, variant, linked) })
	}
}

func TestPeerAccess(t *testing.T) {
	eachPeerMachine(t, func(t *testing.T, variant string, linked bool) {
		owner := rig.OpenVariant(t, variant)
		peer := owner.On(1)
		rig.Equal(t, "the link", value(peer.CanAccessPeer(owner.Device)), linked)
		rig.Equal(t, "a link to itself", value(peer.CanAccessPeer(peer.Device)), false)
		fails(t, peer.EnablePeerAccess(peer.Device), hipapi.ErrInvalidDevice)
		fails(t, peer.DisablePeerAccess(owner.Device), hipapi.ErrPeerAccessNotEnabled)
		old, s, mix := value(hipapi.NewBuffer[uint32](owner.Device, mib)), peer.Stream(), peer.Kernel("mix")
		fails(t, s.Launch(mix, one, old, old, uint32(0), uint32(1)), hipapi.ErrInvalidValue, "EnablePeerAccess")
		if !linked {
			fails(t, peer.EnablePeerAccess(owner.Device), hipapi.ErrPeerAccessUnsupported)
			fails(t, owner.DefaultPool().SetAccess(peer.Device, true), hipapi.ErrPeerAccessUnsupported)
			fails(t, s.MemsetAsync(old.Ptr(), 1, 4), hipapi.ErrInvalidDevice)
			return
		}
		must(t, peer.EnablePeerAccess(owner.Device))
		fails(t, peer.EnablePeerAccess(owner.Device), hipapi.ErrPeerAccessAlreadyEnabled)

		// The two take turns, so each has the word in its cache when the other writes it.
		for _, b := range []*hipapi.Buffer[uint32]{old, value(hipapi.NewBuffer[uint32](owner.Device, mib))} {
			want := []uint32{0}
			must(t, owner.Memcpy(b.Ptr(), hipapi.Host(want), 4, toDevice))
			for salt := range uint32(4) {
				r := []*rig.Rig{owner, peer}[salt%2]
				must(t, r.NullStream().Launch(r.Kernel("mix"), one, b, b, salt, uint32(1)))
				r.Sync()
				mixModel(want, want, salt)
			}
			rig.Equal(t, "the word", uint32(owner.ReadInt(b.Ptr())), want[0])
		}
		peer.Busy(s).Waits(t, old.Free)
		must(t, peer.DisablePeerAccess(owner.Device))
		fails(t, s.Launch(mix, one, value(hipapi.NewBuffer[uint32](owner.Device, 2*mib)), nil, uint32(0), uint32(0)), hipapi.ErrInvalidValue)
	})
}

func TestPeerCopies(t *testing.T) {
	eachPeerMachine(t, func(t *testing.T, variant string, linked bool) {
		eachEngine(t, func(t *testing.T, engine hipapi.Option) {
			first := rig.OpenVariant(t, variant, engine)
			second, data := first.On(1), rig.Noise(1, 100_001)
			a, b, c := first.Filled(data), second.Alloc(len(data)), first.Filled(make([]byte, len(data)))
			s := first.Stream()
			gate := first.Busy(s)
			must(t, s.MemcpyAsync(b, a, len(data), onDevice), s.Memcpy3DAsync(rows(c, 1000), rows(b, 500), box(300, 90, 1), onDevice))
			rig.Equal(t, "whether the host has a part in it", heldWork() > 0 && linked && first.CopiesCanWait(), false)
			gate.Waits(t, func() error { return s.Synchronize(first.Context()) })
			rig.SameBytes(t, "the copy", second.Read(b, len(data)), data)
			rig.SameBytes(t, "the last row", first.Read(c.Add(89*1000), 301), append(data[89*500:][:300:300], 0))
		})
	})
}

func TestPeerCopiesThatBlockFollowBothGPUs(t *testing.T) {
	eachPeerMachine(t, func(t *testing.T, variant string, _ bool) {
		owner := rig.OpenVariant(t, variant)
		peer, far, store := owner.On(1), owner.Filled(make([]byte, 4)), owner.Kernel("store")
		near := peer.Filled(make([]byte, 4))
		for i, s := range []*hipapi.Stream{owner.NullStream(), owner.Stream()} {
			gate := owner.Busy(s)
			must(t, s.Launch(store, one, far, int32(i+1)))
			gate.Waits(t, func() error { return peer.Memcpy(near, far, 4, onDevice) })
			rig.Equal(t, "the word that was read", peer.ReadInt(near), int32(i+1))

			gate = owner.Busy(s)
			must(t, s.Launch(store, one, far, int32(9)))
			gate.Waits(t, func() error { return peer.Memcpy(far, near, 4, onDevice) })
			rig.Equal(t, "the word that was written", owner.ReadInt(far), int32(i+1))
		}
		gate := owner.Busy(owner.Stream(hipapi.NonBlocking()))
		promptly(t, owner, []*rig.Gate{gate}, func() error { return peer.Memcpy(near, far, 4, onDevice) })
		gate.Open()
	})
}

func TestPeerImportsADMABuf(t *testing.T) {
	check := func(t *testing.T, owner *rig.Rig, linked bool) {
		owner.Needs(kfd.FeatureExportDMABuf)
		peer, p := owner.On(1), owner.Filled(rig.Noise(1, 2*mib))
		exported := value(owner.ExportDMABuf(p, hipapi.ExportAllocation))
		defer exported.File.Close()
		imported, err := peer.ImportDMABuf(exported)
		if !linked {
			fails(t, err, hipapi.ErrPeerAccessUnsupported)
			return
		}
		must(t, err)
		rig.SameBytes(t, "the import", peer.Read(imported, 2*mib), rig.Noise(1, 2*mib))
		must(t, peer.NullStream().Launch(peer.Kernel("store"), one, imported, int32(3)), peer.CloseImport(imported))
		rig.Equal(t, "the word that the peer stored", owner.ReadInt(p), 3)
	}
	eachPeerMachine(t, func(t *testing.T, variant string, linked bool) { check(t, rig.OpenVariant(t, variant), linked) })
	t.Run("KFD 1.12", func(t *testing.T) { check(t, rig.OpenSim(t, "?gpus=2&kfd=1.12"), true) })
}

// A gfx90a's engine for uploads must not reach a peer, whichever way its memory was mapped.
func TestTransfersWithMappedMemoryOfAPeer(t *testing.T) {
	const size = 2 * mib
	mapAll := func(t *testing.T, user *rig.Rig, pieces ...*hipapi.PhysicalMemory) hipapi.DevicePtr {
		if user.WarnsOfPeerImports() {
			t.Skip("this kernel cannot map virtual memory over xGMI")
		}
		p := value(user.MemAddressReserve(size, 0))
		for i, piece := range pieces {
			must(t, user.MemMap(p.Add(i*size/len(pieces)), size/len(pieces), piece, 0))
		}
		must(t, user.MemSetAccess(p, size, hipapi.MemAccessReadWrite))
		return p
	}
	for name, mapPeers := range map[string]func(t *testing.T, user, owner *rig.Rig) hipapi.DevicePtr{
		"dma-buf": func(_ *testing.T, user, owner *rig.Rig) hipapi.DevicePtr {
			exported := value(owner.ExportDMABuf(owner.Alloc(size), hipapi.ExportAllocation))
			defer exported.File.Close()
			return value(user.ImportDMABuf(exported))
		},
		"virtual": func(t *testing.T, user, owner *rig.Rig) hipapi.DevicePtr {
			return mapAll(t, user, value(owner.MemCreate(size)))
		},
		"half its own": func(t *testing.T, user, owner *rig.Rig) hipapi.DevicePtr {
			return mapAll(t, user, value(user.MemCreate(size/2)), value(owner.MemCreate(size/2)))
		},
		"imported virtual": func(t *testing.T, user, owner *rig.Rig) hipapi.DevicePtr {
			file := value(value(owner.MemCreate(size)).Export())
			defer file.Close()
			return mapAll(t, user, value(user.ImportPhysical(file)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			owner := rig.OpenLike(t, "gfx90a?gpus=2&peer=xgmi&kfd=1.17", hipapi.WithCopyEngine(hipapi.CopyEngineSDMA))
			owner.Needs(kfd.FeatureGEM)
			user := owner.Second()
			if !user.LinkedTo(owner) {
				t.Skip("the GPUs have no xGMI link, and none over PCIe")
			}
			p, own, data := mapPeers(t, user, owner), user.Alloc(size), rig.Noise(1, size)
			must(t, user.Memcpy(p, hipapi.Host(data), size, toDevice), user.Memset(p.Add(mib-8), 0, 16), user.Memcpy(own, p, size, onDevice))
			clear(data[mib-8:][:16])
			rig.SameBytes(t, "the copy", user.Read(own, size), data)
		})
	}
}
