// The usual ways to reach a GPU from Java, as peers for the benchmarks.
//
// CUDA is opened at run time, so that this builds without a toolkit. Every function used returns 0
// for success.
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int (*cuInit)(unsigned);
static int (*cuDeviceGetAttribute)(int*, int, int);
static int (*cuDevicePrimaryCtxRetain)(void**, int);
static int (*cuCtxSetCurrent)(void*);
static int (*cuMemAlloc_v2)(void**, size_t);
static int (*cuMemFree_v2)(void*);
static int (*cuMemHostAlloc)(void**, size_t, unsigned);
static int (*cuMemFreeHost)(void*);
static int (*cuMemcpyHtoD_v2)(void*, const void*, size_t);
static int (*cuMemcpyDtoH_v2)(void*, void*, size_t);
static int (*cuMemcpyDtoD_v2)(void*, void*, size_t);
static int (*cuMemcpyHtoDAsync_v2)(void*, const void*, size_t, void*);
static int (*cuMemcpyDtoHAsync_v2)(void*, void*, size_t, void*);
static int (*cuStreamCreate)(void**, unsigned);
static int (*cuStreamSynchronize)(void*);
static int (*cuStreamDestroy_v2)(void*);
static int (*cuModuleLoadData)(void**, const void*);
static int (*cuModuleGetFunction)(void**, void*, const char*);
static int (*cuLaunchKernel)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                             unsigned, void*, void**, void**);

typedef int (*Gemm)(void*, int, int, int, int, int, const void*, const void*, int, const void*, int,
                    const void*, void*, int);
typedef int (*XtGemm)(void*, int, int, size_t, size_t, size_t, const void*, const void*, size_t,
                      const void*, size_t, const void*, void*, size_t);
static int (*cublasCreate_v2)(void**);
static int (*cublasXtCreate)(void**);
static int (*cublasXtDeviceSelect)(void*, int, int*);
static int (*cublasXtSetBlockDim)(void*, int);
static Gemm cublasSgemm_v2, cublasDgemm_v2;
static XtGemm cublasXtSgemm, cublasXtDgemm;

static int (*nvrtcCreateProgram)(void**, const char*, const char*, int, void*, void*);
static int (*nvrtcCompileProgram)(void*, int, const char**);
static int (*nvrtcGetCUBINSize)(void*, size_t*);
static int (*nvrtcGetCUBIN)(void*, char*);

static void *blas, *xt, *point_kernel;

static const char POINT_SOURCE[] =
    "extern \"C\" __global__ void point(const double* x, int n, double b, double* p) {"
    "  __shared__ double sums[8];"
    "  double sum = 0;"
    "  for (int i = threadIdx.x; i < n; i += 256) sum += x[i] * x[n + i];"
    "  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);"
    "  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;"
    "  __syncthreads();"
    "  if (threadIdx.x > 0) return;"
    "  for (int warp = 0; warp < 8; warp++) b += sums[warp];"
    "  *p = 1 / (1 + exp(-b));"
    "}";

// A peer that fails leaves nothing to compare with, so the benchmark ends.
static void check(int status, const char* what) {
  if (status == 0) return;
  fprintf(stderr, "A peer failed: %s gave %d\n", what, status);
  exit(1);
}
#define CHECK(call) check(call, #call)
#define BIND(library, name) check(!(*(void**)& name = dlsym(library, #name)), "dlsym " #name)

// Firesteel has already loaded these, so their names are enough.
static void* open_either(const char* first, const char* second) {
  void* library = dlopen(first, RTLD_NOW | RTLD_NOLOAD);
  if (!library) library = dlopen(second, RTLD_NOW);
  check(!library, first);
  return library;
}

static void bind_all(void) {
  void* driver = open_either("libcuda.so.1", "libcuda.so");
  BIND(driver, cuInit), BIND(driver, cuDeviceGetAttribute), BIND(driver, cuCtxSetCurrent);
  BIND(driver, cuDevicePrimaryCtxRetain), BIND(driver, cuMemAlloc_v2), BIND(driver, cuMemFree_v2);
  BIND(driver, cuMemcpyHtoD_v2), BIND(driver, cuMemcpyDtoH_v2), BIND(driver, cuLaunchKernel);
  BIND(driver, cuMemHostAlloc), BIND(driver, cuMemFreeHost);
  BIND(driver, cuMemcpyHtoDAsync_v2), BIND(driver, cuMemcpyDtoHAsync_v2);
  BIND(driver, cuStreamCreate), BIND(driver, cuStreamSynchronize), BIND(driver, cuStreamDestroy_v2);
  BIND(driver, cuMemcpyDtoD_v2), BIND(driver, cuModuleLoadData), BIND(driver, cuModuleGetFunction);
  void* cublas = open_either("libcublas.so.13", "libcublas.so.12");
  BIND(cublas, cublasCreate_v2), BIND(cublas, cublasSgemm_v2), BIND(cublas, cublasDgemm_v2);
  BIND(cublas, cublasXtCreate), BIND(cublas, cublasXtSgemm), BIND(cublas, cublasXtDgemm);
  BIND(cublas, cublasXtDeviceSelect), BIND(cublas, cublasXtSetBlockDim);
  void* nvrtc = open_either("libnvrtc.so.13", "libnvrtc.so.12");
  BIND(nvrtc, nvrtcCreateProgram), BIND(nvrtc, nvrtcCompileProgram);
  BIND(nvrtc, nvrtcGetCUBINSize), BIND(nvrtc, nvrtcGetCUBIN);
}

static void compile_point_kernel(void) {
  enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
  int major, minor;
  CHECK(cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, 0));
  CHECK(cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, 0));
  char target[64];
  snprintf(target, sizeof target, "--gpu-architecture=sm_%d%d", major, minor);
  const char* options[] = {target};
  void *program, *module;
  size_t size;
  CHECK(nvrtcCreateProgram(&program, POINT_SOURCE, "point.cu", 0, NULL, NULL));
  CHECK(nvrtcCompileProgram(program, 1, options));
  CHECK(nvrtcGetCUBINSize(program, &size));
  char* cubin = malloc(size);
  CHECK(nvrtcGetCUBIN(program, cubin));
  CHECK(cuModuleLoadData(&module, cubin));
  CHECK(cuModuleGetFunction(&point_kernel, module, "point"));
  free(cubin);
}

#define NATIVE(type, name, ...)                                       \
  JNIEXPORT type JNICALL Java_dev_firesteel_bench_NativePeers_##name( \
      __attribute__((unused)) JNIEnv* env, __attribute__((unused)) jclass owner, ##__VA_ARGS__)
#define PIN(array) (*env)->GetPrimitiveArrayCritical(env, array, NULL)
#define UNPIN(array, elements) (*env)->ReleasePrimitiveArrayCritical(env, array, elements, 0)

NATIVE(void, start) {
  bind_all();
  void* context;
  int device = 0;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cublasCreate_v2(&blas));
  CHECK(cublasXtCreate(&xt));
  CHECK(cublasXtDeviceSelect(xt, 1, &device));
  compile_point_kernel();
}

static const void* one(jboolean is_double) {
  static const double ONE = 1;
  static const float ONE_F = 1;
  return is_double ? (const void*)&ONE : &ONE_F;
}
static const double ZERO = 0;

// cuBLAS is column-major, so both products compute the transpose of C.
NATIVE(void, plainGemm, jboolean is_double, jint m, jint n, jint k, jarray a, jarray b, jarray c) {
  const size_t element = is_double ? 8 : 4;
  void *device_a, *device_b, *device_c;
  CHECK(cuMemAlloc_v2(&device_a, element * m * k));
  CHECK(cuMemAlloc_v2(&device_b, element * k * n));
  CHECK(cuMemAlloc_v2(&device_c, element * m * n));
  void *host_a = PIN(a), *host_b = PIN(b), *host_c = PIN(c);
  CHECK(cuMemcpyHtoD_v2(device_a, host_a, element * m * k));
  CHECK(cuMemcpyHtoD_v2(device_b, host_b, element * k * n));
  Gemm gemm = is_double ? cublasDgemm_v2 : cublasSgemm_v2;
  CHECK(gemm(blas, 0, 0, n, m, k, one(is_double), device_b, n, device_a, k, &ZERO, device_c, n));
  CHECK(cuMemcpyDtoH_v2(host_c, device_c, element * m * n));
  UNPIN(c, host_c), UNPIN(b, host_b), UNPIN(a, host_a);
  CHECK(cuMemFree_v2(device_a) | cuMemFree_v2(device_b) | cuMemFree_v2(device_c));
}

NATIVE(void, xtGemm, jint block, jboolean is_double, jint m, jint n, jint k, jarray a, jarray b,
       jarray c) {
  CHECK(cublasXtSetBlockDim(xt, block));
  void *host_a = PIN(a), *host_b = PIN(b), *host_c = PIN(c);
  XtGemm gemm = is_double ? cublasXtDgemm : cublasXtSgemm;
  CHECK(gemm(xt, 0, 0, n, m, k, one(is_double), host_b, n, host_a, k, &ZERO, host_c, n));
  UNPIN(c, host_c), UNPIN(b, host_b), UNPIN(a, host_a);
}

NATIVE(void, plainCopy, jdoubleArray values, jboolean is_upload) {
  static void* device;
  static size_t held;
  const size_t bytes = (*env)->GetArrayLength(env, values) * sizeof(double);
  if (bytes > held) {
    CHECK(cuMemFree_v2(device));
    CHECK(cuMemAlloc_v2(&device, held = bytes));
  }
  void* host = PIN(values);
  CHECK(is_upload ? cuMemcpyHtoD_v2(device, host, bytes) : cuMemcpyDtoH_v2(host, device, bytes));
  UNPIN(values, host);
}

// Waits for the default stream, and reads the clock.
static double seconds_when_idle(void) {
  struct timespec now;
  CHECK(cuStreamSynchronize(NULL));
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

NATIVE(jdouble, copyOnDevice, jlong bytes, jint calls) {
  void *from, *to;
  CHECK(cuMemAlloc_v2(&from, bytes));
  CHECK(cuMemAlloc_v2(&to, bytes));
  CHECK(cuMemcpyDtoD_v2(to, from, bytes));
  const double start = seconds_when_idle();
  for (int call = 0; call < calls; call++) CHECK(cuMemcpyDtoD_v2(to, from, bytes));
  const double took = seconds_when_idle() - start;
  CHECK(cuMemFree_v2(from) | cuMemFree_v2(to));
  return took / calls;
}

NATIVE(jdouble, copyPageLocked, jlong bytes, jboolean is_upload, jint calls) {
  // Kept, because locking the pages takes far longer than copying them.
  static void *host, *device;
  static jlong size;
  if (bytes != size) {
    if (size) CHECK(cuMemFreeHost(host) | cuMemFree_v2(device));
    CHECK(cuMemHostAlloc(&host, size = bytes, 0) | cuMemAlloc_v2(&device, bytes));
  }
  const double start = seconds_when_idle();
  for (int call = 0; call < calls; call++) {
    CHECK(is_upload ? cuMemcpyHtoDAsync_v2(device, host, bytes, NULL)
                    : cuMemcpyDtoHAsync_v2(host, device, bytes, NULL));
  }
  return (seconds_when_idle() - start) / calls;
}

NATIVE(jdouble, scoreWithNewStream, jdoubleArray data, jdoubleArray weights, jdouble intercept) {
  enum { NON_BLOCKING = 1 };
  int n = (*env)->GetArrayLength(env, data);
  void* stream;
  double *inputs, probability;
  CHECK(cuStreamCreate(&stream, NON_BLOCKING));
  CHECK(cuMemAlloc_v2((void**)&inputs, (2 * n + 1) * sizeof(double)));
  double* output = inputs + 2 * n;
  void *x = PIN(data), *w = PIN(weights);
  CHECK(cuMemcpyHtoDAsync_v2(inputs, x, n * sizeof(double), stream));
  CHECK(cuMemcpyHtoDAsync_v2(inputs + n, w, n * sizeof(double), stream));
  void* arguments[] = {&inputs, &n, &intercept, &output};
  CHECK(cuLaunchKernel(point_kernel, 1, 1, 1, 256, 1, 1, 0, stream, arguments, NULL));
  CHECK(cuMemcpyDtoHAsync_v2(&probability, output, sizeof(double), stream));
  CHECK(cuStreamSynchronize(stream));
  UNPIN(weights, w), UNPIN(data, x);
  CHECK(cuMemFree_v2(inputs));
  CHECK(cuStreamDestroy_v2(stream));
  return probability;
}
