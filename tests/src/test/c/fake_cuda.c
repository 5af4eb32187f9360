// Stands in for libcuda or libcublas: one GPU that can be listed but never used.
//
// FAKE_CUDA_VERSION is the driver's version, such as 12040. FAKE_CUDA_INIT is cuInit's status, and
// FAKE_CUDA_RETAIN that of starting the device. Whatever would come after that is missing.
#include <stdio.h>
#include <stdlib.h>

static int setting(const char* name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static int answer(int* out, int value) {
  *out = value;
  return 0;
}

int cuInit(void) { return setting("FAKE_CUDA_INIT"); }
int cuDriverGetVersion(int* version) { return answer(version, setting("FAKE_CUDA_VERSION")); }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGet(int* device) { return answer(device, 0); }
int cuDeviceGetAttribute(int* value) { return answer(value, 8); }
int cuDeviceGetName(char* name, int size) { return snprintf(name, size, "Fake GPU") < 0; }
int cuDevicePrimaryCtxRetain(void) { return setting("FAKE_CUDA_RETAIN"); }
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }

int cuDeviceTotalMem_v2(size_t* bytes) {
  *bytes = 1 << 30;
  return 0;
}

int cuGetErrorName(__attribute__((unused)) int status, const char** name) {
  *name = "FAKE_ERROR";
  return 0;
}

int cublasGetProperty(__attribute__((unused)) int property, int* value) { return answer(value, 7); }
int cublasCreate_v2(void) { return 1; }
int cublasDestroy_v2(void) { return 1; }
int cublasSetStream_v2(void) { return 1; }
int cublasSgemmStridedBatched(void) { return 1; }
int cublasDgemmStridedBatched(void) { return 1; }
