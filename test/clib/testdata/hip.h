// As much of HIP's interface as the programs here use. AMD's library, which runs the same
// rows, is the judge of these declarations.

#include <stddef.h>
#include <stdint.h>

typedef void *ptr;
typedef unsigned uint;
typedef int hipError_t, hipMemcpyKind, hipStreamCaptureMode, hipDeviceAttribute_t;

enum {
	H2D = 1, D2H = 2, D2D = 3, hipMemcpyHostToHost = 0, hipMemcpyDefault = 4,
	hipMallocSignalMemory = 2, hipDeviceMallocUncached = 3,
	hipHostMallocMapped = 2, hipHostMallocCoherent = 1 << 30, hipHostRegisterReadOnly = 8,
	hipMemAttachGlobal = 1, hipMemAttachSingle = 4, hipMemAdviseSetReadMostly = 1,
	hipMemRangeAttributeReadMostly = 1, hipMemRangeAttributeLastPrefetchLocation = 4,
	HIP_POINTER_ATTRIBUTE_CONTEXT = 1, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE = 2, HIP_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
	hipMemPoolReuseFollowEventDependencies = 1, hipMemPoolReuseAllowOpportunistic, hipMemPoolReuseAllowInternalDependencies,
	hipMemPoolAttrReleaseThreshold, hipMemPoolAttrReservedMemCurrent, hipMemPoolAttrReservedMemHigh,
	hipMemPoolAttrUsedMemCurrent, hipMemPoolAttrUsedMemHigh,
	hipStreamNonBlocking = 1, hipStreamWaitValueEq = 1, hipStreamCaptureModeGlobal = 0,
	hipEventDisableTiming = 2, hipEventInterprocess = 4,
	HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
	HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
	hipDeviceAttributePciBusId = 67, hipDeviceAttributeWarpSize = 87, hipDeviceAttributeImageSupport = 10014,
	hipLimitStackSize = 0, hipLimitPrintfFifoSize, hipLimitMallocHeapSize,
	hipDeviceScheduleBlockingSync = 4, hipDeviceMapHost = 8,
	hipIpcMemLazyEnablePeerAccess = 1, hipChannelFormatKindUnsigned = 1,
	hipMemAllocationGranularityMinimum = 0, hipMemAllocationGranularityRecommended,
};

#define hipHostMallocNonCoherent (1u << 31)
#define hipStreamPerThread ((void *)2)
#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)
#define HIP_LAUNCH_PARAM_END ((void *)3)

typedef struct { uint x, y, z; } dim3;
typedef struct { size_t width, height, depth; } hipExtent;
typedef struct { void *ptr; size_t pitch, xsize, ysize; } hipPitchedPtr;
typedef struct { int x, y, z, w, f; } hipChannelFormatDesc;
typedef struct { size_t width, height; uint format, channels; } array_descriptor;
typedef struct { char bytes[64]; } hipIpcMemHandle_t;
typedef struct { int type, device; void *devicePointer, *hostPointer; int isManaged; uint allocationFlags; } hipPointerAttribute_t;
typedef struct { int type, handle_types, location_type, device; char rest[72]; } hipMemPoolProps;
typedef struct { void *dst; uint elementSize; size_t height, pitch; uint value; size_t width; } hipMemsetParams;
typedef struct { dim3 block; void **extra, *func; dim3 grid; void **kernelParams; uint shared; } hipKernelNodeParams;

typedef struct {
	void *srcArray; hipExtent srcPos; hipPitchedPtr srcPtr;
	void *dstArray; hipExtent dstPos; hipPitchedPtr dstPtr;
	hipExtent extent; int kind;
} hipMemcpy3DParms;

typedef struct {
	struct { size_t x, y; int type; void *host, *device, *array; size_t pitch; } src, dst;
	size_t width, height;
} driver_copy_2d;

typedef struct {
	struct { size_t x, y, z, level; int type; void *host, *device, *array; size_t pitch, rows; } src, dst;
	hipExtent extent;
} driver_copy_3d;

typedef struct { int type; void *target; hipChannelFormatDesc format; size_t width, height, pitch; } hipResourceDesc;
typedef struct { int address[3], filter, read, srgb; float border[4]; int normalized; char rest[20]; } hipTextureDesc;

#define AT(offset, field) struct { char before_##offset[offset]; field; }

typedef union {
	AT(296, size_t sharedMemPerBlock);
	AT(304, int regsPerBlock);
	AT(308, int warpSize);
	AT(312, size_t memPitch);
	AT(324, int maxThreadsDim[3]);
	AT(336, int maxGridSize[3]);
	AT(352, size_t totalConstMem);
	AT(360, int major);
	AT(364, int minor);
	AT(368, size_t textureAlignment);
	AT(388, int multiProcessorCount);
	AT(600, int asyncEngineCount);
	AT(624, int maxThreadsPerMultiProcessor);
	AT(652, int managedMemory);
	AT(672, int pageableMemoryAccess);
	AT(688, int cooperativeLaunch);
	AT(1160, char gcnArchName[256]);
	AT(1464, int isLargeBar);
	char all[1472];
} device_properties;

const char *hipGetErrorName(int), *hipGetErrorString(int);
int hipArrayCreate(ptr, ptr);
int hipArrayGetDescriptor(ptr, ptr);
int hipArrayGetInfo(ptr, ptr, ptr, ptr);
int hipCreateTextureObject(ptr, ptr, ptr, ptr);
int hipCtxGetCurrent(ptr);
int hipCtxPopCurrent(ptr);
int hipCtxPushCurrent(ptr);
int hipCtxSetCurrent(ptr);
int hipCtxSynchronize(void);
int hipDestroyTextureObject(ptr);
int hipDeviceCanAccessPeer(ptr, int, int);
int hipDeviceDisablePeerAccess(int);
int hipDeviceEnablePeerAccess(int, uint);
int hipDeviceGet(ptr, int);
int hipDeviceGetAttribute(ptr, int, int);
int hipDeviceGetByPCIBusId(ptr, ptr);
int hipDeviceGetDefaultMemPool(ptr, int);
int hipDeviceGetLimit(ptr, uint);
int hipDeviceGetMemPool(ptr, int);
int hipDeviceGetName(ptr, int, int);
int hipDeviceGetPCIBusId(ptr, int, int);
int hipDeviceGetStreamPriorityRange(ptr, ptr);
int hipDevicePrimaryCtxRetain(ptr, int);
int hipDeviceReset(void);
int hipDeviceSetLimit(uint, size_t);
int hipDeviceSetMemPool(int, ptr);
int hipDeviceSynchronize(void);
int hipDriverGetVersion(ptr);
int hipDrvGetErrorName(int, ptr);
int hipDrvGraphAddMemcpyNode(ptr, ptr, ptr, size_t, ptr, ptr);
int hipDrvMemcpy3D(ptr);
int hipEventCreate(ptr);
int hipEventCreateWithFlags(ptr, uint);
int hipEventDestroy(ptr);
int hipEventElapsedTime(ptr, ptr, ptr);
int hipEventQuery(ptr);
int hipEventRecord(ptr, ptr);
int hipEventSynchronize(ptr);
int hipExtGetLastError(void);
int hipExtMallocWithFlags(ptr, size_t, uint);
int hipExtModuleLaunchKernel(ptr, uint, uint, uint, uint, uint, uint, size_t, ptr, ptr, ptr, ptr, ptr, uint);
int hipExtStreamCreateWithCUMask(ptr, uint, ptr);
int hipExtStreamGetCUMask(ptr, uint, ptr);
int hipFree(ptr);
int hipFreeArray(ptr);
int hipFreeAsync(ptr, ptr);
int hipFuncGetAttribute(ptr, uint, ptr);
int hipGetDevice(ptr);
int hipGetDeviceCount(ptr);
int hipGetDeviceFlags(ptr);
int hipGetDeviceProperties(ptr, int);
int hipGetDevicePropertiesR0600(ptr, int);
int hipGetLastError(void);
int hipGetProcAddress(ptr, ptr, int, uint64_t, ptr);
int hipGetTextureObjectTextureDesc(ptr, ptr);
int hipGraphAddChildGraphNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphAddDependencies(ptr, ptr, ptr, size_t);
int hipGraphAddEmptyNode(ptr, ptr, ptr, size_t);
int hipGraphAddEventRecordNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphAddEventWaitNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphAddHostNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphAddKernelNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphAddMemcpyNode1D(ptr, ptr, ptr, size_t, ptr, ptr, size_t, uint);
int hipGraphAddMemsetNode(ptr, ptr, ptr, size_t, ptr);
int hipGraphChildGraphNodeGetGraph(ptr, ptr);
int hipGraphClone(ptr, ptr);
int hipGraphCreate(ptr, uint);
int hipGraphDestroy(ptr);
int hipGraphDestroyNode(ptr);
int hipGraphEventRecordNodeGetEvent(ptr, ptr);
int hipGraphEventRecordNodeSetEvent(ptr, ptr);
int hipGraphEventWaitNodeGetEvent(ptr, ptr);
int hipGraphExecDestroy(ptr);
int hipGraphExecKernelNodeSetParams(ptr, ptr, ptr);
int hipGraphExecUpdate(ptr, ptr, ptr, ptr);
int hipGraphGetEdges(ptr, ptr, ptr, ptr);
int hipGraphGetNodes(ptr, ptr, ptr);
int hipGraphGetRootNodes(ptr, ptr, ptr);
int hipGraphHostNodeGetParams(ptr, ptr);
int hipGraphInstantiate(ptr, ptr, ptr, ptr, size_t);
int hipGraphInstantiateWithFlags(ptr, ptr, uint64_t);
int hipGraphKernelNodeGetParams(ptr, ptr);
int hipGraphLaunch(ptr, ptr);
int hipGraphMemcpyNodeSetParams1D(ptr, ptr, ptr, size_t, uint);
int hipGraphMemsetNodeGetParams(ptr, ptr);
int hipGraphNodeFindInClone(ptr, ptr, ptr);
int hipGraphNodeGetDependentNodes(ptr, ptr, ptr);
int hipGraphNodeGetEnabled(ptr, ptr, ptr);
int hipGraphNodeGetType(ptr, ptr);
int hipGraphNodeSetEnabled(ptr, ptr, uint);
int hipGraphRemoveDependencies(ptr, ptr, ptr, size_t);
int hipGraphRetainUserObject(ptr, ptr, uint, uint);
int hipHostAlloc(ptr, size_t, uint);
int hipHostFree(ptr);
int hipHostGetDevicePointer(ptr, ptr, uint);
int hipHostGetFlags(ptr, ptr);
int hipHostMalloc(ptr, size_t, uint);
int hipHostRegister(ptr, size_t, uint);
int hipHostUnregister(ptr);
int hipInit(uint);
int hipIpcCloseMemHandle(ptr);
int hipIpcGetEventHandle(ptr, ptr);
int hipIpcGetMemHandle(ptr, ptr);
int hipIpcOpenEventHandle(ptr, hipIpcMemHandle_t);
int hipIpcOpenMemHandle(ptr, hipIpcMemHandle_t, uint);
int hipLaunchHostFunc(ptr, ptr, ptr);
int hipLaunchKernel(ptr, dim3, dim3, ptr, size_t, ptr);
int hipMalloc(ptr, size_t);
int hipMalloc3D(ptr, hipExtent);
int hipMalloc3DArray(ptr, ptr, hipExtent, uint);
int hipMallocArray(ptr, ptr, size_t, size_t, uint);
int hipMallocAsync(ptr, size_t, ptr);
int hipMallocFromPoolAsync(ptr, size_t, ptr, ptr);
int hipMallocManaged(ptr, size_t, uint);
int hipMallocPitch(ptr, ptr, size_t, size_t);
int hipMemAddressFree(ptr, size_t);
int hipMemAddressReserve(ptr, size_t, size_t, ptr, uint64_t);
int hipMemAdvise(ptr, size_t, uint, int);
int hipMemAllocPitch(ptr, ptr, size_t, size_t, uint);
int hipMemCreate(ptr, size_t, ptr, uint64_t);
int hipMemExportToShareableHandle(ptr, ptr, uint, uint64_t);
int hipMemGetAccess(ptr, ptr, ptr);
int hipMemGetAddressRange(ptr, ptr, ptr);
int hipMemGetAllocationGranularity(ptr, ptr, uint);
int hipMemGetInfo(ptr, ptr);
int hipMemImportFromShareableHandle(ptr, ptr, uint);
int hipMemMap(ptr, size_t, size_t, ptr, uint64_t);
int hipMemPoolCreate(ptr, ptr);
int hipMemPoolDestroy(ptr);
int hipMemPoolGetAccess(ptr, ptr, ptr);
int hipMemPoolGetAttribute(ptr, uint, ptr);
int hipMemPoolSetAttribute(ptr, uint, ptr);
int hipMemPoolTrimTo(ptr, uint64_t);
int hipMemPrefetchAsync(ptr, size_t, int, ptr);
int hipMemPtrGetInfo(ptr, ptr);
int hipMemRangeGetAttribute(ptr, size_t, uint, ptr, size_t);
int hipMemRelease(ptr);
int hipMemSetAccess(ptr, size_t, ptr, size_t);
int hipMemUnmap(ptr, size_t);
int hipMemcpy(ptr, ptr, size_t, uint);
int hipMemcpy2D(ptr, size_t, ptr, size_t, size_t, size_t, uint);
int hipMemcpy2DToArray(ptr, size_t, size_t, ptr, size_t, size_t, size_t, uint);
int hipMemcpy3D(ptr);
int hipMemcpyAsync(ptr, ptr, size_t, uint, ptr);
int hipMemcpyDtoD(ptr, ptr, size_t);
int hipMemcpyHtoD(ptr, ptr, size_t);
int hipMemcpyParam2D(ptr);
int hipMemcpyPeer(ptr, int, ptr, int, size_t);
int hipMemcpyToSymbol(ptr, ptr, size_t, size_t, uint);
int hipMemset(ptr, int, size_t);
int hipMemset2D(ptr, size_t, int, size_t, size_t);
int hipMemset3D(hipPitchedPtr, int, hipExtent);
int hipMemsetAsync(ptr, int, size_t, ptr);
int hipMemsetD16(ptr, uint16_t, size_t);
int hipMemsetD32(ptr, uint, size_t);
int hipModuleGetFunction(ptr, ptr, ptr);
int hipModuleGetGlobal(ptr, ptr, ptr, ptr);
int hipModuleLaunchCooperativeKernel(ptr, uint, uint, uint, uint, uint, uint, uint, ptr, ptr);
int hipModuleLaunchKernel(ptr, uint, uint, uint, uint, uint, uint, uint, ptr, ptr, ptr);
int hipModuleLoad(ptr, ptr);
int hipModuleLoadData(ptr, ptr);
int hipModuleLoadDataEx(ptr, ptr, uint, ptr, ptr);
int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(ptr, ptr, int, size_t);
int hipModuleOccupancyMaxPotentialBlockSize(ptr, ptr, ptr, size_t, int);
int hipModuleUnload(ptr);
int hipPeekAtLastError(void);
int hipPointerGetAttribute(ptr, uint, ptr);
int hipPointerGetAttributes(ptr, ptr);
int hipRuntimeGetVersion(ptr);
int hipSetDevice(int);
int hipSetDeviceFlags(uint);
int hipStreamAddCallback(ptr, ptr, ptr, uint);
int hipStreamBeginCapture(ptr, uint);
int hipStreamBeginCaptureToGraph(ptr, ptr, ptr, ptr, size_t, uint);
int hipStreamCreate(ptr);
int hipStreamCreateWithFlags(ptr, uint);
int hipStreamCreateWithPriority(ptr, uint, int);
int hipStreamDestroy(ptr);
int hipStreamEndCapture(ptr, ptr);
int hipStreamGetCaptureInfo(ptr, ptr, ptr);
int hipStreamGetCaptureInfo_v2(ptr, ptr, ptr, ptr, ptr, ptr);
int hipStreamGetDevice(ptr, ptr);
int hipStreamGetFlags(ptr, ptr);
int hipStreamGetPriority(ptr, ptr);
int hipStreamIsCapturing(ptr, ptr);
int hipStreamQuery(ptr);
int hipStreamSynchronize(ptr);
int hipStreamUpdateCaptureDependencies(ptr, ptr, size_t, uint);
int hipStreamWaitEvent(ptr, ptr, uint);
int hipStreamWaitValue32(ptr, ptr, uint, uint, uint);
int hipStreamWriteValue32(ptr, ptr, uint, uint);
int hipThreadExchangeStreamCaptureMode(ptr);
int hipUserObjectCreate(ptr, ptr, ptr, uint, uint);
int hipUserObjectRelease(ptr, uint);
