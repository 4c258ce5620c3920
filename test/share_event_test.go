package test

import (
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// The child's stream waits for the parent's, which is held until the child has enqueued its work.
func TestEventAndPoolBlockBetweenProcesses(t *testing.T) {
	const eventVariable, memoryVariable, readyFD = "ROCGO_TEST_EVENT", "ROCGO_TEST_MEMORY", 3
	r := rig.Open(t)
	r.Needs(kfd.FeatureExportDMABuf)
	s := r.Stream()
	inChild := testenv.InPreparedChild(t, func(child *exec.Cmd) {
		word := value(s.MallocFromPoolAsync(4, value(r.NewShareablePool(hipapi.PoolLimits{}))))
		event, gate := value(r.NewEvent(hipapi.EventInterprocess|hipapi.EventDisableTiming)), r.Busy(s)
		must(t, s.Launch(r.Kernel("store"), one, word, int32(42)), event.Record(s))
		ready, childsEnd, err := os.Pipe()
		must(t, err)
		t.Cleanup(func() { must(t, ready.Close(), childsEnd.Close()) })
		go func() {
			if _, err := ready.Read(make([]byte, 1)); err == nil {
				gate.Open()
			}
		}()
		child.ExtraFiles = []*os.File{childsEnd}
		child.Env = append(child.Env, fmt.Sprintf("%s=%x", eventVariable, value(event.IpcHandle())),
			fmt.Sprintf("%s=%x", memoryVariable, value(r.IpcGetMemHandle(word, hipapi.ExportAllocation))))
	})
	if !inChild {
		return
	}
	event := value(r.IpcOpenEventHandle(hipapi.IpcEventHandle(value(hex.DecodeString(os.Getenv(eventVariable))))))
	word := value(r.IpcOpenMemHandle(hipapi.IpcMemHandle(value(hex.DecodeString(os.Getenv(memoryVariable))))))
	seen := r.Pinned(4)
	must(t, s.WaitEvent(event), s.MemcpyAsync(hipapi.Host(seen), word, 4, hipapi.MemcpyDefault))
	rig.Pause()
	rig.Equal(t, "whether the event or the stream is done early", value(event.Query()) || value(s.Query()), false)
	must(t, errOf(os.NewFile(readyFD, "ready").Write([]byte{1})), s.Synchronize(r.Context()), event.Synchronize(r.Context()))
	rig.Equal(t, "the word", seen[0], 42)
	must(t, event.Destroy(), r.CloseImport(word))
}
