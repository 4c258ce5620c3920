package machines

import (
	"context"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/rocgo/rocgo/hipapi"
	"github.com/rocgo/rocgo/test/internal/rig"
)

// A kit has one handle of each type.
type kit map[reflect.Type]reflect.Value

func (k kit) add(handles ...any) {
	for _, handle := range handles {
		k[reflect.TypeOf(handle)] = reflect.ValueOf(handle)
	}
}

func get[T any](k kit) T { return k[reflect.TypeFor[T]()].Interface().(T) }

var (
	errorType     = reflect.TypeFor[error]()
	pointerType   = reflect.TypeFor[hipapi.Pointer]()
	devicePtrType = reflect.TypeFor[hipapi.DevicePtr]()
	// A user object belongs to no runtime.
	userObjectType = reflect.TypeFor[*hipapi.UserObject]()
)

// handleTypes finds every type of handle that the API's methods take or give.
func handleTypes() []reflect.Type {
	types := []reflect.Type{reflect.TypeFor[*hipapi.Runtime](), reflect.TypeFor[*hipapi.Buffer[int32]]()}
	for i := 0; i < len(types); i++ {
		for method := range types[i].Methods() {
			for _, t := range slices.Concat(slices.Collect(method.Type.Ins()), slices.Collect(method.Type.Outs())) {
				if t.Kind() == reflect.Slice {
					t = t.Elem()
				}
				if t.Kind() == reflect.Pointer && t.Elem().PkgPath() == devicePtrType.PkgPath() && t != userObjectType && !slices.Contains(types, t) {
					types = append(types, t)
				}
			}
		}
	}
	return types
}

func newKit(r *rig.Rig) kit {
	k, graph, module := kit{}, value(r.NewGraph()), value(r.LoadModule(rig.Kernels))
	k.add(r.Runtime, r.Device, r.Stream(), r.Event(), module, value(module.Kernel("empty")), value(r.NewPool(hipapi.PoolLimits{})),
		graph, value(graph.Add(hipapi.HostNode(func() {}))), value(graph.Instantiate()), r.Alloc(4*kib),
		value(hipapi.NewBuffer[int32](r.Device, 4)), value(r.MemCreate(4*kib)),
		value(r.MallocArray(hipapi.ArrayInfo{Format: hipapi.ChannelFormat{X: 32, Kind: hipapi.ChannelUnsigned}, Width: 4, Height: 4})))
	k.add(value(get[*hipapi.Array](k).NewTexture(hipapi.Sampling{})))
	return k
}

// destroyedKit has the handles that can be ended while their runtime lives.
func destroyedKit(t *testing.T, r *rig.Rig) kit {
	k := newKit(r)
	delete(k, reflect.TypeOf(r.Runtime))
	delete(k, reflect.TypeOf(r.Device))
	// A type is found after the one that makes it, so a node goes before its graph.
	for _, kind := range slices.Backward(handleTypes()) {
		handle := k[kind]
		if !handle.IsValid() {
			continue
		}
		for _, name := range []string{"Destroy", "Free", "Release", "Unload"} {
			if method := handle.MethodByName(name); method.IsValid() && method.Type().NumIn() < 2 {
				must(t, call(method, arguments(method.Type(), k)))
			}
		}
	}
	// With the block gone, its addresses can have no new owner.
	p := value(r.MemAddressReserve(4*kib, 0))
	k.add(p)
	must(t, r.MemAddressFree(p))
	return k
}

// arguments makes up plausible ones, with the handles of a kit.
func arguments(method reflect.Type, k kit) (args []reflect.Value) {
	for t := range method.Ins() {
		arg := reflect.New(t).Elem()
		switch {
		case k[t].IsValid():
			arg.Set(k[t])
		case t == pointerType:
			arg.Set(k[devicePtrType])
		case t == reflect.TypeFor[int]():
			arg.SetInt(4)
		case t.Kind() == reflect.String:
			arg.SetString("empty")
		}
		for _, usual := range []any{context.Background(), io.Discard, rig.One, anyWay, hipapi.HostNode(func() {}), func() {}, func() error { return nil }} {
			if reflect.TypeOf(usual).AssignableTo(t) {
				arg.Set(reflect.ValueOf(usual))
			}
		}
		args = append(args, arg)
	}
	return args
}

type crash struct{ error }

// call returns the method's error, if it has one, or a crash.
func call(method reflect.Value, args []reflect.Value) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = crash{fmt.Errorf("panic: %v", r)}
		}
	}()
	invoke := method.Call
	if method.Type().IsVariadic() {
		invoke = method.CallSlice
	}
	for _, result := range invoke(args) {
		if result.Type() == errorType && !result.IsNil() {
			err = result.Interface().(error)
		}
	}
	return err
}

// accepted lists the calls that may succeed, as their documentation says.
var accepted = []string{
	"Runtime.Close on nil", "Runtime.Close on zero", "Runtime.Close on closed",
	"Device.Free with nil", "Device.FreeContext with nil", "Stream.FreeAsync with nil",
	"Device.PointerGetAttributes with nil", "Device.PointerGetAttributes with destroyed",
	"Device.PointerGetAttributes with foreign", "Device.PointerGetAttributes with closed",
}

func TestBadHandlesGiveErrors(t *testing.T) {
	r := rig.OpenSim(t, "gfx90a?gpus=2&"+linux612)
	live, ofPeer, stranger := newKit(r), newKit(r.On(1)), *r
	bad := map[string]kit{"nil": {}, "zero": {}}
	stranger.Reopen()
	bad["foreign"] = newKit(&stranger)
	stranger.Reopen()
	bad["closed"] = newKit(&stranger)
	// Nothing is allocated from here on, so no address that is given up is used again.
	works(t, r)
	bad["destroyed"] = destroyedKit(t, r)
	must(t, stranger.Runtime.Close())
	types := handleTypes()
	for _, handle := range types {
		bad["nil"][handle], bad["zero"][handle] = reflect.Zero(handle), reflect.New(handle.Elem())
		if !live[handle].IsValid() {
			t.Errorf("newKit must make a %v", handle)
		}
	}
	bad["nil"].add(hipapi.DevicePtr(0), (*hipapi.UserObject)(nil))
	bad["zero"].add(new(hipapi.UserObject))
	live.add(hipapi.NewUserObject(nil))

	calls := 0
	try := func(what string, method reflect.Value, args []reflect.Value) {
		calls++
		err := call(method, args)
		_, crashed := err.(crash) //nolint:errorlint // call returns it bare.
		if canFail := slices.Contains(slices.Collect(method.Type().Outs()), errorType); crashed || canFail && err == nil && !slices.Contains(accepted, what) {
			t.Errorf("%s: %v", what, err)
		}
	}
	for _, handle := range types {
		for method := range handle.Methods() {
			name := handle.Elem().Name() + "." + method.Name
			for _, state := range slices.Sorted(maps.Keys(bad)) {
				if receiver := bad[state][handle]; receiver.IsValid() && state != "foreign" {
					m := receiver.Method(method.Index)
					try(name+" on "+state, m, arguments(m.Type(), live))
				}
				if live[handle].IsValid() {
					tryArguments(live[handle].Method(method.Index), live, bad[state], func(m reflect.Value, args []reflect.Value) { try(name+" with "+state, m, args) })
				}
			}
		}
	}
	t.Logf("%d calls on %d types", calls, len(types))
	checkOtherDevice(t, live, ofPeer)
	checkFunctions(t, live, bad)
	works(t, r)
}

// tryArguments replaces each handle among a method's arguments in turn.
func tryArguments(method reflect.Value, live, bad kit, try func(reflect.Value, []reflect.Value)) {
	for i := range method.Type().NumIn() {
		t, args := method.Type().In(i), arguments(method.Type(), live)
		switch {
		case bad[t].IsValid():
			args[i] = bad[t]
		case t == pointerType && bad[devicePtrType].IsValid():
			args[i] = bad[devicePtrType]
		case t.Kind() == reflect.Slice && bad[t.Elem()].IsValid():
			args[i] = reflect.Append(args[i], bad[t.Elem()])
		default:
			continue
		}
		try(method, args)
	}
}

// checkOtherDevice has the handles that are bound to one device. Pointers, pools,
// graphs and the events that a stream waits for are not.
func checkOtherDevice(t *testing.T, live, other kit) {
	s, graph, executable := get[*hipapi.Stream](live), get[*hipapi.Graph](live), get[*hipapi.GraphExec](live)
	for i, err := range []error{
		s.Launch(get[*hipapi.Kernel](other), rig.One),
		get[*hipapi.Event](other).Record(s),
		errOf(graph.Add(hipapi.HostNode(func() {}), get[*hipapi.Node](other))),
		executable.Update(get[*hipapi.Graph](other)),
		executable.SetNodeParams(get[*hipapi.Node](other), hipapi.HostNode(func() {})),
	} {
		if err == nil {
			t.Errorf("call %d took another device's handle", i)
		}
	}
}

// checkFunctions has what is no method, and so beyond reflection.
func checkFunctions(t *testing.T, live kit, bad map[string]kit) {
	for state, k := range bad {
		for i, params := range []hipapi.NodeParams{
			hipapi.KernelNode(get[*hipapi.Kernel](k), rig.One), hipapi.ChildGraphNode(get[*hipapi.Graph](k)),
			hipapi.EventRecordNode(get[*hipapi.Event](k)), hipapi.EventWaitNode(get[*hipapi.Event](k)),
			hipapi.MemsetNode(get[*hipapi.Buffer[int32]](k).Ptr(), 0, 4),
		} {
			if errOf(get[*hipapi.Graph](live).Add(params)) == nil {
				t.Errorf("node %d took a handle that is %s", i, state)
			}
		}
		if state == "foreign" || state == "destroyed" {
			continue
		}
		d := get[*hipapi.Device](k)
		for i, err := range []error{
			errOf(hipapi.NewBuffer[int32](d, 1)), errOf(hipapi.Upload(d, []int32{1})), errOf(hipapi.HostSlice[int32](d, 1, 0)),
			errOf(hipapi.ManagedSlice[int32](d, 1)), errOf(hipapi.Wrap[int32](d, get[hipapi.DevicePtr](live), hipapi.WrapOptions{Len: 1})),
		} {
			if err == nil {
				t.Errorf("function %d took a device that is %s", i, state)
			}
		}
	}
}
