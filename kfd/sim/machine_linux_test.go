package sim_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/kfd/internal/uapi"
	"github.com/rocgo/rocgo/kfd/sim"
)

func TestURIsReachMachines(t *testing.T) {
	lookUp := func(uri string) *sim.Machine {
		m, err := sim.Lookup(uri)
		check(t, err)
		t.Cleanup(func() { m.Close() })
		return m
	}
	m := lookUp("sim")
	if lookUp("sim://GFX942/?gpus=1&bar=large") != m || lookUp("sim://gfx942?machine=other") == m || lookUp("sim://gfx90a") == m {
		t.Error("only URIs of the same meaning must reach the same machine")
	}
	fresh, err := sim.Fresh("sim")
	check(t, err)
	if fresh == m || lookUp(fresh.URI()) != fresh {
		t.Errorf("%s is not the URI of a machine of its own", fresh.URI())
	}

	first, err := kfd.Open("sim")
	check(t, err)
	if second, err := kfd.Open("sim://gfx942"); err != nil || second != first || m.Stats().Ioctls == 0 {
		t.Errorf("kfd.Open does not reach the machine that Lookup gave: %v", err)
	}
	check(t, m.Close())
	if lookUp("sim") == m {
		t.Error("a closed machine is still reached")
	}
}

// held counts the simulator's descriptors and mappings.
func held(t *testing.T) int {
	maps, err := os.ReadFile("/proc/self/maps")
	check(t, err)
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	n := strings.Count(string(maps), "kfdsim")
	for _, fd := range descriptors {
		if target, _ := os.Readlink(fd); strings.Contains(target, "kfdsim") {
			n++
		}
	}
	return n
}

func TestCloseIsLikeExit(t *testing.T) {
	before := held(t)
	r := newRig(t, "")
	q := r.newAQL()
	q.block()
	check(t, ioctl(r, uapi.AMDKFD_IOC_EXPORT_DMABUF, &uapi.ExportDMABufArgs{Handle: q.ring.handle, Flags: uapi.O_CLOEXEC}))
	reserved := r.anonymous(1<<36, uapi.PROT_NONE)
	wait := &uapi.WaitEventsArgs{EventsPtr: pinned(t, &uapi.EventData{EventID: r.faultEvent}), NumEvents: 1, Timeout: uapi.KFD_EVENT_TIMEOUT_INFINITE}
	ioctls, waited := r.machine.Stats().Ioctls, make(chan error)
	go func() { waited <- ioctl(r, uapi.AMDKFD_IOC_WAIT_EVENTS, wait) }()
	r.eventually("the wait", func() bool { return r.machine.Stats().Ioctls > ioctls })
	if held(t) == before {
		t.Fatal("nothing is held before Close")
	}

	check(t, r.machine.Close())
	if <-waited == nil {
		t.Error("the wait succeeded")
	}
	if s := r.machine.Stats(); held(t) != before || s.Queues+s.Allocations+s.AllocatedBytes+s.Events != 0 || s.QueuesCreated != 1 {
		t.Errorf("%d descriptors and mappings are left: %+v", held(t)-before, s)
	}
	if _, _, errno := syscall.Syscall(syscall.SYS_MSYNC, uintptr(reserved), 1<<36, syscall.MS_ASYNC); errno != syscall.ENOMEM {
		t.Error("a reservation is left")
	}
	wantErrno(t, "an ioctl", q.destroy(), syscall.EBADF)
	_, err := r.driver.Open("/dev/kfd")
	wantErrno(t, "open", err, syscall.ENODEV)
}

// The sizes are those that the sysfs of real boards shows.
func TestTopology(t *testing.T) {
	for _, c := range []struct {
		uri, file string
		want      []string
	}{
		{"gfx942", "1/properties", []string{"simd_count 1216", "num_xcc 8", "cwsr_size 23203840", "ctl_stack_size 12288", "hive_id 0"}},
		{"gfx1201", "1/properties", []string{"gfx_target_version 120001", "cwsr_size 30699520", "ctl_stack_size 28672"}},
		{"gfx1030?kfd=1.11", "1/properties", []string{"num_cp_queues 8\nmax_engine_clk_fcompute 2660", "capability 238208"}},
		{"gfx90a?gpus=3", "3/io_links/2/properties", []string{"type 11", "node_from 3", "node_to 2"}},
		{"gfx1100?gpus=2", "2/p2p_links/0/properties", []string{"type 2", "node_to 1"}},
		{"gfx1100?gpus=2&bar=small", "2/properties", []string{"p2p_links_count 0", "drm_render_minor 129"}},
		{"gfx1100?bar=small&vram=1GiB", "1/mem_banks/0/properties", []string{"heap_type 2", "size_in_bytes 1073741824"}},
		{"gfx1100?atomics=off", "1/io_links/0/properties", []string{"node_to 0", "flags 13"}},
		{"gfx1100?gpus=64", "0/properties", []string{"simd_count 0", "io_links_count 64"}},
	} {
		m, err := sim.Fresh("sim://" + c.uri)
		check(t, err)
		text, err := fs.ReadFile(m.Driver().Topology(), "nodes/"+c.file)
		check(t, err)
		for _, line := range c.want {
			if !strings.Contains("\n"+string(text), "\n"+line+"\n") {
				t.Errorf("%s: %s lacks %q", c.uri, c.file, line)
			}
		}
		check(t, m.Close())
	}
}

func TestLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	r := newRig(t, "gfx1100?log="+path)
	q, l := r.newAQL(), r.load("scratch_sort", host).prepare(agentScope, vram)
	q.submit(r.invalidateCode(), l.packet)
	scratch := q.giveScratch(l.k.info.PrivateSize*q.awaitStall(), 4, 1)
	q.inactive.set(0)
	q.run(ordered)
	r.newSDMA().run(sdmaCopy(l.kernargs.address+2048, scratch.address, 5))
	wantErrno(t, "FREE", r.free(scratch), syscall.EBUSY)

	text, err := os.ReadFile(path)
	check(t, err)
	for _, want := range []string{
		fmt.Sprintf(`ioctl name=CREATE_QUEUE RingBaseAddress=%#x .* QueueType=0x2 .* CtlStackSize=0xa000 .*result=ok`, q.ring.address),
		`save_area queue=0 xcc=0 debug_offset=0x2bea000 debug_size=0x18000 .*`,
		`aql queue=0 index=0 type=pm4 .* words=0xc0065800,.*,0x00004381`,
		`inactive queue=0 value=0x400`,
		fmt.Sprintf(`amd_queue queue=0 .* max_cu_id=95 .*,0x20814fac scratch_address=%#x .*`, scratch.address),
		fmt.Sprintf(`aql queue=0 index=1 type=dispatch header=0x0b02 barrier=1 acquire=agent release=agent completion=0x0 kernel="scratch_sort" .* kernarg_bytes=%x`,
			l.kernargs.bytes()[:l.k.info.ArgSize]),
		fmt.Sprintf(`sdma queue=1 position=44 type=copy source=%#x .* bytes=5 words=0x00000001,0x00000004,.*`, scratch.address),
		`ioctl name=FREE_MEMORY_OF_GPU .* result=EBUSY`,
	} {
		if !regexp.MustCompile("(?m)^" + want + "$").Match(text) {
			t.Errorf("the log has no line %s", want)
		}
	}
	regular := regexp.MustCompile(`^[a-z_]+( \w+=("([^"\\]|\\.)*"|[^ "]*))+\n$`)
	for line := range strings.Lines(string(text)) {
		if !regular.MatchString(line) {
			t.Errorf("an irregular line: %s", line)
		}
	}

	if _, err := sim.Fresh("sim://?log=" + filepath.Join(path, "below-a-file")); err == nil || !strings.Contains(err.Error(), "option log") {
		t.Errorf("a log that cannot be made gave %v", err)
	}
}
