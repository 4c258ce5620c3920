package main

import (
	"fmt"
	"time"

	"github.com/rocgo/rocgo/hipapi"
)

// peer returns the next device, so that all of them in turn make a ring, and some of its memory.
func (p *probe) peer(words int) (*hipapi.Device, hipapi.DevicePtr) {
	devices := p.runtime.Devices()
	if len(devices) == 1 {
		p.check(fmt.Errorf("%w: there is one GPU", errNotApplicable))
	}
	peer := devices[(p.Index()+1)%len(devices)]
	ptr, err := peer.Malloc(words * wordSize)
	p.check(err)
	return peer, ptr
}

func checkPeerCopies(p *probe) {
	const words = 1 << 19
	_, far := p.peer(words)
	if !p.check() {
		return
	}
	t, back := p.twin(words), p.alloc(words)
	p.copy(far, t.ptr, words)
	p.copy(back, far, words)
	p.verify("the words that came back", twin{back, t.want})
}

func checkPeerAccess(p *probe) {
	peer, far := p.peer(smallWords)
	if p.check() && p.offered(p.EnablePeerAccess(peer)) {
		t := p.twinAt(far, smallWords)
		p.mix(p.NullStream(), t)
		p.verify("the peer's words", t)
	}
}

// checkPeerOrder has the peer copy what a kernel that is held here will write.
func checkPeerOrder(p *probe) {
	peer, far := p.peer(smallWords)
	if !p.launchesReturnAtOnce() {
		return
	}
	t := p.twin(smallWords)
	p.holdFor(p.NullStream(), 100*time.Millisecond)
	p.mix(p.NullStream(), t)
	p.check(peer.NullStream().Memcpy(p.ctx, far, t.ptr, smallWords*wordSize, hipapi.MemcpyDefault))
	p.verify("the peer's copy", twin{far, t.want})
}

func checkPeerDMABuf(p *probe) {
	peer, far := p.peer(smallWords)
	if !p.check() {
		return
	}
	t := p.twinAt(far, smallWords)
	exported, err := peer.ExportDMABuf(far, hipapi.ExportWholeBlock)
	if !p.offered(err) {
		return
	}
	defer exported.File.Close()
	if alias, err := p.ImportDMABuf(exported); p.offered(err) {
		p.mixThrough(alias, t)
	}
}
