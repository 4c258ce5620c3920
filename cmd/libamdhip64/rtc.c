//go:build linux && (amd64 || arm64)

// HIP 6 also has the functions of AMD's compiler library, so programs may be linked without that.
// These pass such calls on.

#include <dlfcn.h>
#include <stdio.h>

#include "library.h"

#if defined(FRONT_ALONE) && HIP_MAJOR == 6

// None has more arguments than this, and all are integers or pointers.
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h
typedef uintptr_t function(PARAMETERS);

static function *find(const char *name) {
	void *library = dlopen("libhiprtc.so.6", RTLD_LAZY);
	function *found = library ? (function *)dlsym(library, name) : NULL;
	if (!found) fprintf(stderr, "libamdhip64: %s needs AMD's libhiprtc.so.6\n", name);
	return found;
}

enum { INTERNAL_ERROR = 11 };

#define PASS_ON(name, otherwise)                                        \
	uintptr_t name(PARAMETERS) {                                        \
		function *own = find(#name);                                    \
		return own ? own(a, b, c, d, e, f, g, h) : (uintptr_t)otherwise; \
	}

PASS_ON(hiprtcAddNameExpression, INTERNAL_ERROR)
PASS_ON(hiprtcCompileProgram, INTERNAL_ERROR)
PASS_ON(hiprtcCreateProgram, INTERNAL_ERROR)
PASS_ON(hiprtcDestroyProgram, INTERNAL_ERROR)
PASS_ON(hiprtcGetBitcode, INTERNAL_ERROR)
PASS_ON(hiprtcGetBitcodeSize, INTERNAL_ERROR)
PASS_ON(hiprtcGetCode, INTERNAL_ERROR)
PASS_ON(hiprtcGetCodeSize, INTERNAL_ERROR)
PASS_ON(hiprtcGetErrorString, "libhiprtc.so.6 is missing")
PASS_ON(hiprtcGetLoweredName, INTERNAL_ERROR)
PASS_ON(hiprtcGetProgramLog, INTERNAL_ERROR)
PASS_ON(hiprtcGetProgramLogSize, INTERNAL_ERROR)
PASS_ON(hiprtcLinkAddData, INTERNAL_ERROR)
PASS_ON(hiprtcLinkAddFile, INTERNAL_ERROR)
PASS_ON(hiprtcLinkComplete, INTERNAL_ERROR)
PASS_ON(hiprtcLinkCreate, INTERNAL_ERROR)
PASS_ON(hiprtcLinkDestroy, INTERNAL_ERROR)
PASS_ON(hiprtcVersion, INTERNAL_ERROR)

#endif
