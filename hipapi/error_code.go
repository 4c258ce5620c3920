package hipapi

import "strconv"

// A Code is the class of an error. Its value is that of HIP's hipError_t.
type Code int32

// The codes, for [errors.Is].
const (
	ErrInvalidValue                Code = 1 // an argument is wrong
	ErrOutOfMemory                 Code = 2
	ErrDeinitialized               Code = 4 // the runtime is closed
	ErrInvalidConfiguration        Code = 9 // a launch has no threads
	ErrInvalidPitchValue           Code = 12
	ErrInvalidMemcpyDirection      Code = 21
	ErrNoDevice                    Code = 100 // the machine has no AMD GPU, or the environment hides them all
	ErrInvalidDevice               Code = 101
	ErrInvalidImage                Code = 200 // the code object is malformed
	ErrInvalidContext              Code = 201
	ErrNoBinaryForGPU              Code = 209 // the module has no code for this GPU
	ErrPeerAccessUnsupported       Code = 217
	ErrOperatingSystem             Code = 304 // the driver refused, or no GPU of the machine is usable
	ErrInvalidHandle               Code = 400 // a handle is nil, unloaded or of another device
	ErrIllegalState                Code = 401
	ErrNotFound                    Code = 500
	ErrNotReady                    Code = 600 // also a wait that its context ended
	ErrIllegalAddress              Code = 700 // a kernel faulted on memory: see [FaultError]
	ErrPeerAccessAlreadyEnabled    Code = 704
	ErrPeerAccessNotEnabled        Code = 705
	ErrContextIsDestroyed          Code = 709 // the stream or event has been destroyed
	ErrHostMemoryAlreadyRegistered Code = 712
	ErrHostMemoryNotRegistered     Code = 713
	ErrLaunchFailure               Code = 719 // a kernel trapped, or the launch exceeds what it was compiled for
	ErrCooperativeLaunchTooLarge   Code = 720
	ErrNotSupported                Code = 801
	ErrStreamCaptureUnsupported    Code = 900 // the call cannot happen during a capture
	ErrStreamCaptureInvalidated    Code = 901 // an earlier call or a fault ruined the capture
	ErrStreamCaptureMerge          Code = 902
	ErrStreamCaptureUnmatched      Code = 903
	ErrStreamCaptureUnjoined       Code = 904
	ErrStreamCaptureIsolation      Code = 905
	ErrStreamCaptureImplicit       Code = 906 // the null stream was used while a blocking stream is captured
	ErrCapturedEvent               Code = 907
	ErrStreamCaptureWrongThread    Code = 908
	ErrGraphExecUpdateFailure      Code = 910
)

var codeNames = map[Code]string{
	ErrInvalidValue:                "hipErrorInvalidValue",
	ErrOutOfMemory:                 "hipErrorOutOfMemory",
	ErrDeinitialized:               "hipErrorDeinitialized",
	ErrInvalidConfiguration:        "hipErrorInvalidConfiguration",
	ErrInvalidPitchValue:           "hipErrorInvalidPitchValue",
	ErrInvalidMemcpyDirection:      "hipErrorInvalidMemcpyDirection",
	ErrNoDevice:                    "hipErrorNoDevice",
	ErrInvalidDevice:               "hipErrorInvalidDevice",
	ErrInvalidImage:                "hipErrorInvalidImage",
	ErrInvalidContext:              "hipErrorInvalidContext",
	ErrNoBinaryForGPU:              "hipErrorNoBinaryForGpu",
	ErrPeerAccessUnsupported:       "hipErrorPeerAccessUnsupported",
	ErrOperatingSystem:             "hipErrorOperatingSystem",
	ErrInvalidHandle:               "hipErrorInvalidHandle",
	ErrIllegalState:                "hipErrorIllegalState",
	ErrNotFound:                    "hipErrorNotFound",
	ErrNotReady:                    "hipErrorNotReady",
	ErrIllegalAddress:              "hipErrorIllegalAddress",
	ErrPeerAccessAlreadyEnabled:    "hipErrorPeerAccessAlreadyEnabled",
	ErrPeerAccessNotEnabled:        "hipErrorPeerAccessNotEnabled",
	ErrContextIsDestroyed:          "hipErrorContextIsDestroyed",
	ErrHostMemoryAlreadyRegistered: "hipErrorHostMemoryAlreadyRegistered",
	ErrHostMemoryNotRegistered:     "hipErrorHostMemoryNotRegistered",
	ErrLaunchFailure:               "hipErrorLaunchFailure",
	ErrCooperativeLaunchTooLarge:   "hipErrorCooperativeLaunchTooLarge",
	ErrNotSupported:                "hipErrorNotSupported",
	ErrStreamCaptureUnsupported:    "hipErrorStreamCaptureUnsupported",
	ErrStreamCaptureInvalidated:    "hipErrorStreamCaptureInvalidated",
	ErrStreamCaptureMerge:          "hipErrorStreamCaptureMerge",
	ErrStreamCaptureUnmatched:      "hipErrorStreamCaptureUnmatched",
	ErrStreamCaptureUnjoined:       "hipErrorStreamCaptureUnjoined",
	ErrStreamCaptureIsolation:      "hipErrorStreamCaptureIsolation",
	ErrStreamCaptureImplicit:       "hipErrorStreamCaptureImplicit",
	ErrCapturedEvent:               "hipErrorCapturedEvent",
	ErrStreamCaptureWrongThread:    "hipErrorStreamCaptureWrongThread",
	ErrGraphExecUpdateFailure:      "hipErrorGraphExecUpdateFailure",
}

// Error returns HIP's name for the code.
func (c Code) Error() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return "hipError " + strconv.Itoa(int(c))
}
