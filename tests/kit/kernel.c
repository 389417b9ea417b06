// Loaded before libc, this has `syscall` answer as a lesser kernel would.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>

static long (*real_syscall)(long, ...);

// `dlsym` takes a lock and frees memory, and an allocator waits for its own lock through `syscall`. So it is called only
// while the program loads.
__attribute__((constructor)) static void find_real_syscall(void) { real_syscall = dlsym(RTLD_NEXT, "syscall"); }

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (!NAMESPACES && number == SYS_clone && (a & CLONE_NEWUSER)) return errno = EPERM, -1;
  if (!NAMESPACES && !LANDLOCK && number == SYS_close_range) return errno = ENOSYS, -1;
  if (!LISTENER && number == SYS_seccomp && (b & SECCOMP_FILTER_FLAG_NEW_LISTENER)) return errno = EBUSY, -1;
  int asks_landlock = number == SYS_landlock_create_ruleset && c == 1 && LANDLOCK >= 0;
  if (asks_landlock && !LANDLOCK) return errno = ENOSYS, -1;
  // Another library's constructor can run before ours.
  if (!real_syscall) find_real_syscall();
  long result = real_syscall(number, a, b, c, d, e, f);
  return asks_landlock && result > LANDLOCK ? LANDLOCK : result;
}
