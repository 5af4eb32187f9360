// Stands between Firesteel and CUDA's real libraries, counts its calls, and fails one on demand.
//
// Name it in LD_AUDIT, and the loader lets it replace each function that Firesteel looks up. Calls
// from one of NVIDIA's libraries to another do not pass through it. FailingCuda.java steers it
// through the file that FAILING_CUDA_BOARD names, which both map.
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_FUNCTIONS = 192 };

struct Function {
  char name[64];
  _Atomic long failure;     // What it returns when its turn comes; 0 if it takes no turns.
  _Atomic long runs_first;  // Whether it does its work even then.
  _Atomic long successes;
};

static struct Board {
  _Atomic long countdown;  // The call that brings it to 0 fails.
  _Atomic long failed;     // That call's function.
  _Atomic long count;
  struct Function functions[MOST_FUNCTIONS];
}* board;

// CUDA's functions take only integers and pointers, and ignore any beyond their own.
#define PARAMETERS                                                                                \
  long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l, \
      long m, long n, long o, long p, long q, long r, long s, long t
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t
typedef long (*Entry)(PARAMETERS);

static Entry real[MOST_FUNCTIONS];

static long call(int index, PARAMETERS) {
  struct Function* function = &board->functions[index];
  if (function->failure && --board->countdown == 0) {
    board->failed = index;
    if (function->runs_first) real[index](ARGUMENTS);
    return function->failure;
  }
  long status = real[index](ARGUMENTS);
  function->successes += (int)status == 0;
  return status;
}

// An entry point for each index, written in octal.
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define LOW(X, n) EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3)
#define HIGH(X, n) EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define ALL(X) LOW(X, 00) HIGH(X, 00) LOW(X, 01) HIGH(X, 01) LOW(X, 02) HIGH(X, 02)
#define DEFINE(index) \
  static long entry_##index(PARAMETERS) { return call(index, ARGUMENTS); }
#define LIST(index) entry_##index,
ALL(DEFINE)
static const Entry entries[MOST_FUNCTIONS] = {ALL(LIST)};

// The functions below are the loader's interface: see rtld-audit(7).

unsigned la_version(unsigned version) {
  const char* path = getenv("FAILING_CUDA_BOARD");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (board == MAP_FAILED) abort();
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map* map, __attribute__((unused)) Lmid_t space, uintptr_t* cookie) {
  const char* slash = strrchr(map->l_name, '/');
  const char* name = slash ? slash + 1 : map->l_name;
  int is_ours = strstr(name, "libfiresteel") != NULL;
  int is_cuda = strncmp(name, "libcu", 5) == 0 || strncmp(name, "libnvrtc", 8) == 0;
  *cookie = is_ours ? LA_FLG_BINDFROM : is_cuda ? LA_FLG_BINDTO : 0;
  return *cookie;
}

uintptr_t la_symbind64(Elf64_Sym* symbol, __attribute__((unused)) unsigned number, uintptr_t* from,
                       uintptr_t* to, __attribute__((unused)) unsigned* flags, const char* name) {
  if (*from != LA_FLG_BINDFROM || *to != LA_FLG_BINDTO) return symbol->st_value;
  // Firesteel finds a library's folder from the addresses of these.
  if (strstr(name, "Version") || strstr(name, "GetProperty")) return symbol->st_value;
  long index = board->count++;
  if (index >= MOST_FUNCTIONS) abort();
  strncpy(board->functions[index].name, name, sizeof board->functions[index].name - 1);
  real[index] = (Entry)symbol->st_value;
  return (uintptr_t)entries[index];
}
