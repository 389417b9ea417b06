// Changes the file that is named after each system call with that very call, and prints those that failed.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HERE AT_FDCWD
#define TRY(name, ...) \
  if (syscall(SYS_##name, __VA_ARGS__) < 0) printf("%s: %s\n", #name, strerror(errno))
#define READ(name) open(name, O_RDONLY)
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

int main(void) {
  struct open_how how = {.flags = O_WRONLY | O_TRUNC};
  long times[4] = {1, 0, 2, 0};
  TRY(openat, HERE, "openat", O_WRONLY | O_TRUNC);
  TRY(openat2, HERE, "openat2", &how, sizeof how);
  TRY(truncate, "truncate", 1);
  TRY(ftruncate, open("ftruncate", O_RDWR), 1);
  TRY(fallocate, open("fallocate", O_RDWR), 0, 0, 99);
  TRY(mkdirat, HERE, "new-mkdirat", 0777);
  TRY(mknodat, HERE, "new-mknodat", S_IFREG | 0666, 0);
  TRY(symlinkat, "target", HERE, "new-symlinkat");
  TRY(linkat, HERE, "linkat", HERE, "new-linkat", 0);
  TRY(unlinkat, HERE, "unlinkat", 0);
  TRY(renameat, HERE, "renameat", HERE, "new-renameat");
  TRY(renameat2, HERE, "renameat2", HERE, "new-renameat2", 0);
  TRY(fchmod, READ("fchmod"), 0600);
  TRY(fchmodat, HERE, "fchmodat", 0600);
  TRY(fchmodat2, HERE, "fchmodat2", 0600, 0);
  TRY(fchown, READ("fchown"), getuid(), -1);
  TRY(fchownat, HERE, "fchownat", getuid(), -1, 0);
  TRY(utimensat, READ("utimensat"), NULL, times, 0);
  TRY(setxattr, "setxattr", "user.note", "new", 3, 0);
  TRY(lsetxattr, "lsetxattr", "user.note", "new", 3, 0);
  TRY(fsetxattr, READ("fsetxattr"), "user.note", "new", 3, 0);
  TRY(removexattr, "removexattr", "user.note");
  TRY(lremovexattr, "lremovexattr", "user.note");
  TRY(fremovexattr, READ("fremovexattr"), "user.note");
#ifdef __x86_64__
  TRY(open, "open", O_RDONLY | O_TRUNC);
  TRY(creat, "creat", 0666);
  TRY(mkdir, "new-mkdir", 0777);
  TRY(mknod, "new-mknod", S_IFIFO | 0666, 0);
  TRY(symlink, "target", "new-symlink");
  TRY(link, "link", "new-link");
  TRY(unlink, "unlink");
  TRY(rmdir, "directory");
  TRY(rename, "rename", "new-rename");
  TRY(chmod, "chmod", 0600);
  TRY(chown, "chown", getuid(), -1);
  TRY(lchown, "lchown", getuid(), -1);
  TRY(utime, "utime", times);
  TRY(utimes, "utimes", times);
  TRY(futimesat, HERE, "futimesat", times);
#endif
}
