// Usage: runner FILE (START ROWS ROW_BYTES)...
// Runs each harness on its rows of FILE, in a process of its own, and prints the signal that ended it, or 0.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern void (*const mxfuzz_harnesses[])(char *row);

enum { CPU_SECONDS = 3, MEMORY_GIB = 4 };

static void run(const char *path, int index, char **job) {
  long start = atol(job[0]), rows = atol(job[1]), row_bytes = atol(job[2]);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
  setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)MEMORY_GIB << 30, (rlim_t)MEMORY_GIB << 30});
  // Only this program's rows are mapped, so a wild store cannot reach another's.
  char *memory = mmap(0, rows * row_bytes + 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), start);
  if (memory == MAP_FAILED)
    abort();
  for (long row = 0; row < rows; row++)
    mxfuzz_harnesses[index](memory + row * row_bytes);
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
