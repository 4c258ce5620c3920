package hip

import (
	"testing"

	"github.com/rocgo/rocgo/hipapi"
)

func launchAndWait(th *thread, x handle) error {
	if err := th.hipGraphLaunch(x, defaultStream); err != nil {
		return err
	}
	return th.hipDeviceSynchronize()
}

func TestChangesToAnEmbeddedGraphCount(t *testing.T) {
	th := newThread(t)
	var parent, child, embedded, n, added, x handle
	p := pinned(t, th, 4)
	must(t, th.hipGraphCreate(&parent, 0), th.hipGraphCreate(&child, 0))
	must(t, th.hipGraphAddChildGraphNode(&n, parent, list[handle]{}, 0, child))
	must(t, th.hipGraphChildGraphNodeGetGraph(n, &embedded))
	must(t, th.hipGraphAddMemsetNode(&added, embedded, list[handle]{}, 0, &memsetParams{dst: p, elementSize: 4, value: 77, width: 1, height: 1}))
	must(t, th.hipGraphInstantiate(&x, parent))
	if must(t, launchAndWait(th, x)); *at[int32](p) != 77 {
		t.Errorf("the graph stored %d", *at[int32](p))
	}
	fails(t, "destroying the embedded graph", th.hipGraphDestroy(embedded), hipapi.ErrIllegalState)
	must(t, th.hipGraphDestroy(parent))
	fails(t, "a node of a graph that has gone", th.hipGraphNodeGetType(added, new(uint32)), errInvalidValue)
}

func TestAutoFreeOnLaunch(t *testing.T) {
	th := newThread(t)
	for flags, relaunches := range []bool{false, true} {
		var g, n, x handle
		params := &allocParams{properties: poolProperties{kind: allocationPinned, location: location{kind: locationDevice}}, size: 64}
		must(t, th.hipGraphCreate(&g, 0))
		must(t, th.hipGraphAddMemAllocNode(&n, g, list[handle]{}, 0, params), th.hipGraphInstantiateWithFlags(&x, g, uint64(flags)))
		must(t, launchAndWait(th, x))
		if err := launchAndWait(th, x); (err == nil) != relaunches {
			t.Errorf("with the flags %d, the second launch gave %v", flags, err)
		}
		must(t, th.hipFree(params.address))
	}
}

func TestAutoFreeAfterAnUpdateSparesTheProgramsMemory(t *testing.T) {
	th := newThread(t)
	var g [2]handle
	var n, x, culprit handle
	var params [2]allocParams
	for i := range g {
		params[i] = allocParams{properties: poolProperties{kind: allocationPinned, location: location{kind: locationDevice}}, size: 64}
		must(t, th.hipGraphCreate(&g[i], 0), th.hipGraphAddMemAllocNode(&n, g[i], list[handle]{}, 0, &params[i]))
	}
	must(t, th.hipGraphInstantiateWithFlags(&x, g[0], uint64(hipapi.AutoFreeOnLaunch)), launchAndWait(th, x), th.hipFree(params[0].address))
	must(t, th.hipGraphExecUpdate(x, g[1], &culprit, new(uint32)), th.hipGraphDestroy(g[0]))
	var own address
	if must(t, th.hipMalloc(&own, 64)); own != params[0].address {
		t.Fatal("the address has not been reused")
	}
	must(t, launchAndWait(th, x), launchAndWait(th, x), th.hipFree(own))
}

func TestFailedUpdateNamesItsNode(t *testing.T) {
	th := newThread(t)
	var g, n [2]handle
	var x, culprit handle
	var result uint32
	must(t, th.hipGraphCreate(&g[0], 0), th.hipGraphCreate(&g[1], 0), th.hipGraphAddEmptyNode(&n[0], g[0], list[handle]{}, 0))
	must(t, th.hipGraphAddMemsetNode(&n[1], g[1], list[handle]{}, 0, &memsetParams{dst: pinned(t, th, 4), elementSize: 4, width: 1, height: 1}))
	must(t, th.hipGraphInstantiate(&x, g[0]))
	fails(t, "the update", th.hipGraphExecUpdate(x, g[1], &culprit, &result), hipapi.ErrGraphExecUpdateFailure)
	if culprit != n[1] || result != updateNodeTypeChanged {
		t.Errorf("it blames %#x with the result %d", culprit, result)
	}
}

func TestHandlesEndWithACaptureThatFails(t *testing.T) {
	th := newThread(t)
	var s, g handle
	var tail address
	p := pinned(t, th, 4)
	must(t, th.hipStreamCreate(&s), th.hipStreamBeginCapture(s, 0), th.hipMemsetAsync(p, 0, 4, s))
	must(t, th.hipStreamGetCaptureInfo_v2(s, new(uint32), optional[uint64]{}, optional[handle]{&g}, optional[address]{&tail}, optional[int]{}))
	n := *at[handle](tail)
	must(t, th.hipGraphNodeGetType(n, new(uint32)))
	fails(t, "a wait", th.hipStreamSynchronize(s), hipapi.ErrStreamCaptureUnsupported)
	fails(t, "the end", th.hipStreamEndCapture(s, optional[handle]{new(handle)}), hipapi.ErrStreamCaptureInvalidated)
	fails(t, "the node", th.hipGraphNodeGetType(n, new(uint32)), errInvalidValue)
	if _, err := graphs.get(g); err == nil || answers.byHandle[g] != nil {
		t.Error("the graph's handle or its memory is left")
	}
}
