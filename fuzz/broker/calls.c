// Makes the calls that the broker traps, with odd arguments, and checks now and then that the broker still works.
// Usage: calls SEED COUNT [verbose], in a project that has a directory named `outside` beside it.
//
// Every path stays in those two directories, because `..` is always followed by `outside`. Every descriptor is one that
// this program has opened, or none at all, and every address is that of a socket of its own.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ONE_OF(...) ((long[]){__VA_ARGS__})[below(COUNT(((long[]){__VA_ARGS__})))]
#define NAME_OF(...) ((const char *[]){__VA_ARGS__})[below(COUNT(((const char *[]){__VA_ARGS__})))]
#define ROOM 65536

// Each letter of a shape stands for a kind of argument, which `argument` makes.
#define CALL(name, shape) {#name, SYS_##name, shape}
static const struct call {
  const char *name;
  long number;
  const char *shape;
} CALLS[] = {
    CALL(openat, "dpom"),    CALL(openat, "dpom"),      CALL(openat2, "dphH"),      CALL(mkdirat, "dpm"),
    CALL(mknodat, "dpk0"),   CALL(symlinkat, "pdp"),    CALL(linkat, "dpdpf"),      CALL(unlinkat, "dpf"),
    CALL(renameat, "dpdp"),  CALL(renameat2, "dpdpf"),  CALL(truncate, "pl"),       CALL(ftruncate, "dl"),
    CALL(fchmod, "dm"),      CALL(fchmodat, "dpm"),     CALL(fchmodat2, "dpmf"),    CALL(fchown, "duu"),
    CALL(write, "dbl"),      CALL(fchownat, "dpuuf"),   CALL(utimensat, "dptf"),    CALL(setxattr, "pxblf"),
    CALL(removexattr, "px"), CALL(lsetxattr, "pxblf"),  CALL(fsetxattr, "dxblf"),   CALL(lremovexattr, "px"),
    CALL(bind, "saA"),       CALL(fremovexattr, "dx"),  CALL(connect, "saA"),       CALL(sendto, "sb00aA"),
    CALL(listen, "sl"),      CALL(newfstatat, "dpbf"),  CALL(statx, "dpffb"),       CALL(statfs, "pb"),
    CALL(getcwd, "bl"),      CALL(faccessat, "dpf"),    CALL(faccessat2, "dpff"),   CALL(readlinkat, "dpbl"),
    CALL(chdir, "p"),        CALL(getxattr, "pxbl"),    CALL(llistxattr, "pbl"),
#ifdef __x86_64__
    CALL(open, "pom"),       CALL(creat, "cm"),         CALL(mkdir, "pm"),          CALL(mknod, "pk0"),
    CALL(symlink, "pp"),     CALL(link, "pp"),          CALL(unlink, "p"),          CALL(rmdir, "p"),
    CALL(rename, "pp"),      CALL(chmod, "pm"),         CALL(chown, "puu"),         CALL(lchown, "puu"),
    CALL(utime, "pt"),       CALL(utimes, "pt"),        CALL(futimesat, "dpt"),     CALL(stat, "pb"),
    CALL(lstat, "pb"),       CALL(access, "pf"),        CALL(readlink, "pbl"),
#endif
};

static unsigned long state;
static char project[1024];
// Each argument has a room of its own, which ends at a page that cannot be read.
static char *room_ends[6];
static int files[8], sockets[4];
static struct sockaddr_in own_port;
static long address_bytes;
static int is_verbose;

static unsigned long below(unsigned long limit) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % limit;
}

static void require(int holds, const char *what) {
  if (holds) return;
  perror(what);
  exit(1);
}

// Puts bytes at the very end of a room, or now and then gives a pointer to nothing.
static long place(char *end, const void *bytes, size_t length) {
  if (!below(25)) return ONE_OF(0, 1, -1, -4096, 1L << 62, (long)end);
  if (length && !below(25)) length--;
  return (long)memcpy(end - length, bytes, length);
}

static long stray_bits(void) { return below(12) ? 0 : 1L << below(63); }

static long path(char *end) {
  static char text[ROOM];
  char *next = text;
  if (!below(5)) next += sprintf(next, "%s/", project);
  if (!below(8)) next = stpcpy(next, "../outside/");
  if (!below(20))
    for (long left = ONE_OF(126, 2000, 2045, 2046, 2047, 2048, 9000); left; left--) next = stpcpy(next, "./");
  if (!below(3)) next = stpcpy(next, NAME_OF("d/", "d/", "e/", "d/e/", "a/", "link/", "out/", "d//", ".git/", ".pi/"));
  if (!below(25)) {
    long length = ONE_OF(255, 256, 4095, 4096);
    next = (char *)memset(next, 'n', length) + length;
  } else {
    next = stpcpy(next, NAME_OF("a", "a", "b", "c", "d", "e", "link", "out", "socket", "\xff\n", ".", "", "config", ".git"));
  }
  strcpy(next, next == text || below(10) ? "" : NAME_OF("/", "/.", "//"));
  if (is_verbose) fprintf(stderr, " \"%.200s\"", text);
  return place(end, text, strlen(text) + 1);
}

static long address(char *end) {
  union {
    struct sockaddr_un local;
    struct sockaddr_in internet;
    char bytes[256];
  } made = {0};
  if (below(2)) {
    made.local.sun_family = AF_UNIX;
    strcpy(made.local.sun_path, NAME_OF("socket", "d/socket", "a", "link", "../outside/socket", "out/socket"));
    if (!below(8)) memset(made.local.sun_path, 'n', sizeof made.local.sun_path);
    address_bytes = ONE_OF(110, 110, 110, 20, 2, 1, 0, 111, 128, 129, -1);
  } else {
    made.internet = own_port;
    address_bytes = ONE_OF(16, 16, 16, 15, 8, 3, 1, 28, 128, 129, -1, 1L << 31);
  }
  if (!below(15)) made.local.sun_family = 0xffff;
  return place(end, &made, address_bytes < 0 || address_bytes > 256 ? 256 : address_bytes);
}

// It never waits, since the path may be a named pipe.
static long open_flags(void) {
  long flags = O_NONBLOCK | below(4) | stray_bits();
  for (int left = below(4); left; left--)
    flags |= ONE_OF(O_CREAT, O_CREAT, O_TRUNC, O_EXCL, O_APPEND, O_NOFOLLOW, O_DIRECTORY, O_PATH, O_TMPFILE);
  return flags;
}

static long descriptor(const int *own, size_t count) {
  if (!below(12)) return ONE_OF(-1, -2, 999, 0x7fffffff, 0x80000000, sockets[0], files[0]);
  return own[below(count)] ^ (below(12) ? 0 : 1L << 40);
}

static long argument(char kind, char *end) {
  switch (kind) {
    case 'a': return address(end);
    case 'A': return address_bytes;
    case 'b': return below(8) ? (long)(end - ONE_OF(ROOM, ROOM, 1, 100)) : ONE_OF(0, -1, (long)end);
    // `creat` would wait at a named pipe, so it has a name that no other call uses.
    case 'c': return place(end, "created", sizeof "created");
    case 'd': return below(2) ? AT_FDCWD : descriptor(files, COUNT(files));
    case 'f': return (below(2) ? 0 : ONE_OF(1, 2, 3, 4, 0x100, 0x200, 0x400, 0x1000, 0x1100, -1)) | stray_bits();
    case 'h': {
      long how[4] = {open_flags()};
      how[1] = ONE_OF(0, 0, 0644, -1);
      how[2] = below(2) ? 0 : below(128);
      return place(end, how, sizeof how);
    }
    case 'H': return ONE_OF(24, 24, 24, 32, 23, 0, 4097, -1);
    case 'k': return ONE_OF(0, S_IFREG, S_IFIFO, S_IFSOCK, S_IFDIR, S_IFLNK, S_IFCHR, S_IFMT) | 0644;
    case 'l': return ONE_OF(0, 1, 7, 7, 4096, 65536, 65537, -1, -2, -3, 1UL << 63);
    case 'm': return ONE_OF(0755, 0755, 0700, 0644, 0, 07777, -1) | stray_bits();
    case 'o': return open_flags();
    case 'p': return path(end);
    case 's': return descriptor(sockets, COUNT(sockets));
    case 't': {
      long times[4];
      for (int index = 0; index < 4; index++)
        times[index] = ONE_OF(0, 1, 1, 999999, -1, 1000000000, UTIME_NOW, UTIME_OMIT, ~0UL >> 1, 1UL << 63);
      return place(end, times, sizeof times);
    }
    case 'u': return ONE_OF(-1, -1, getuid(), 12345, 1L << 32);
    case 'x': {
      const char *name = NAME_OF("user.a", "user.a", "user.", "", "user.\xff", "system.posix_acl_access", "other");
      return place(end, name, strlen(name) + 1);
    }
    default: return 0;
  }
}

static void keep(int *own, size_t count, int opened) {
  int *slot = &own[below(count)];
  close(*slot);
  *slot = opened;
}

static int new_socket(void) {
  int family = ONE_OF(AF_UNIX, AF_INET);
  return socket(family, (family == AF_UNIX ? ONE_OF(SOCK_STREAM, SOCK_DGRAM) : SOCK_STREAM) | SOCK_NONBLOCK, 0);
}

static void make_call(void) {
  const struct call *call = &CALLS[below(COUNT(CALLS))];
  long values[6] = {0};
  if (is_verbose) fprintf(stderr, "%s", call->name);
  for (int index = 0; call->shape[index]; index++) {
    values[index] = argument(call->shape[index], room_ends[index]);
    if (is_verbose) fprintf(stderr, " %#lx", values[index]);
  }
  long result = syscall(call->number, values[0], values[1], values[2], values[3], values[4], values[5]);
  if (is_verbose) fprintf(stderr, " = %s\n", result < 0 ? strerror(errno) : "done");
  if (result >= 0 && (!strncmp(call->name, "open", 4) || !strcmp(call->name, "creat"))) keep(files, COUNT(files), result);
  if (call->shape[0] == 's' && !below(3)) keep(sockets, COUNT(sockets), new_socket());
}

// Only the broker can make a directory, so this fails once it has ended.
static void check_broker(void) {
  char probe[4096];
  snprintf(probe, sizeof probe, "%s/probe", getenv("TMPDIR") ?: "/tmp");
  require(mkdir(probe, 0700) == 0 && rmdir(probe) == 0, "the broker no longer works");
}

int main(int count, char **words) {
  require(count >= 3 && getcwd(project, sizeof project), "usage: calls SEED COUNT [verbose]");
  state = strtoul(words[1], NULL, 10);
  is_verbose = count > 3;
  signal(SIGPIPE, SIG_IGN);
  for (size_t index = 0; index < COUNT(room_ends); index++) {
    char *room = mmap(NULL, 2 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(room != MAP_FAILED && mprotect(room, ROOM, PROT_READ | PROT_WRITE) == 0, "mmap");
    room_ends[index] = room + ROOM;
  }
  for (size_t index = 0; index < COUNT(files); index++) files[index] = open(NAME_OF(".", "d", "a", "../outside"), O_RDONLY);
  for (size_t index = 0; index < COUNT(sockets); index++) sockets[index] = new_socket();

  int server = socket(AF_INET, SOCK_STREAM, 0);
  struct sockaddr *own = (struct sockaddr *)&own_port;
  socklen_t length = sizeof own_port;
  own_port = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  require(!bind(server, own, length) && !listen(server, 1000) && !getsockname(server, own, &length), "its own port");

  for (long left = atol(words[2]); left > 0; left--) {
    make_call();
    if (left % 50 != 1) continue;
    check_broker();
    // It may have been led outside, where little would succeed. The project's mode may also forbid the way back.
    if (chdir(project)) continue;
  }
  puts("finished");
  return 0;
}
