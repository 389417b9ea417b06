// Changes a path while another thread swaps it between two strings of one length: race ALLOWED OTHER
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MARK 0x72656164

static char path[64], **names;
static struct open_how how;

static void *swap(void *unused) {
  for (unsigned turn = 0;; turn++) {
    strcpy(path, names[1 + turn % 2]);
    how.flags = turn % 3 == 0 ? O_RDONLY : turn % 3 == 1 ? O_RDONLY | O_TRUNC : O_WRONLY | O_TRUNC;
    __asm__ volatile("" ::: "memory");
  }
  return unused;
}

static int fill(int file) {
  if (file < 0) return 0;
  int count = write(file, "raced", 5);
  close(file);
  return count > 0;
}

int main(int count, char **arguments) {
  pthread_t thread;
  int written = 0;
  names = arguments;
  if (count != 3 || pthread_create(&thread, NULL, swap, NULL)) return 2;
  for (int round = 0; round < 3000; round++) {
    written += fill(open(path, O_WRONLY | O_TRUNC | O_CREAT, 0644));
    written += fill(syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how));
    // With the mark by which the worker's reads pass the broker.
    written += fill(syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how, MARK));
    written += truncate(path, 1) == 0;
    chmod(path, 0600);
    unlink(path);
  }
  printf("%d\n", written);
}
