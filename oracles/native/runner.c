// Usage: runner FILE (START ROWS ROW_BYTES)...
// Runs each harness on its rows of FILE, in a process of its own, and prints the signal that ended it, or 0.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern void (*const mxfuzz_harnesses[])(char *row);

enum { CPU_SECONDS = 3, MEMORY_GIB = 4, JUNK = 0xa5, STACK_BYTES = 1 << 16 };

// New memory is often zero, and so are the values of a reduced case. Junk in its place shows a read of undefined memory.
void *__real_malloc(size_t size);

void *__wrap_malloc(size_t size) {
  void *memory = __real_malloc(size);
  return memory ? memset(memory, JUNK, size) : memory;
}

static void fill_stack(void) {
  char stack[STACK_BYTES];
  memset(stack, JUNK, sizeof stack);
}

// Copies the elements of a returned memref, of `bytes` each, to a row-major array of the shape `room`. Those that do not
// fit are left out. `room` then gets the memref's sizes.
void mxfuzz_copy_out(char *out, int64_t *room, const int64_t *descriptor, int64_t rank, int64_t bytes) {
  const int64_t *sizes = descriptor + 3, *strides = sizes + rank;
  int64_t count = 1;
  for (int64_t dim = 0; dim < rank; dim++)
    count *= room[dim];
  for (int64_t place = 0; place < count; place++) {
    int64_t rest = place, offset = descriptor[2], inside = 1;
    for (int64_t dim = rank - 1; dim >= 0; rest /= room[dim--]) {
      inside &= rest % room[dim] < sizes[dim];
      offset += rest % room[dim] * strides[dim];
    }
    if (inside)
      memcpy(out + place * bytes, (const char *)descriptor[1] + offset * bytes, bytes);
  }
  memcpy(room, sizes, rank * sizeof *room);
}

static void run(const char *path, int index, char **job) {
  long start = atol(job[0]), rows = atol(job[1]), row_bytes = atol(job[2]);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
  setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)MEMORY_GIB << 30, (rlim_t)MEMORY_GIB << 30});
  // Only this program's rows are mapped, so a wild store cannot reach another's.
  char *memory = mmap(0, rows * row_bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), start);
  if (memory == MAP_FAILED)
    abort();
  for (long row = 0; row < rows; row++) {
    fill_stack();
    mxfuzz_harnesses[index](memory + row * row_bytes);
  }
  _exit(0);
}

int main(int argc, char **argv) {
  for (int arg = 2; arg + 2 < argc; arg += 3) {
    int status;
    pid_t child = fork();
    if (child == 0)
      run(argv[1], arg / 3, argv + arg);
    if (child < 0 || waitpid(child, &status, 0) < 0)
      return 1;
    printf("%d\n", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  }
}
