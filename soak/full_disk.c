/* A full disk with no mount and no privilege, for LD_PRELOAD on Linux.
 *
 * While the file $FULL_DISK_WHILE exists, nothing whose path begins with $FULL_DISK_UNDER can grow, and no
 * folder can be made there. As on a real full disk, files can still be created empty, overwritten, renamed
 * and removed. What is under $FULL_DISK_BUT is spared. Writes that libc makes for stdio are not seen.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int is_full(void) {
    const char *flag = getenv("FULL_DISK_WHILE");
    int before = errno, found = flag && access(flag, F_OK) == 0;
    errno = before;
    return found;
}

static int is_under(const char *path, const char *variable) {
    const char *prefix = getenv(variable);
    return prefix && strncmp(path, prefix, strlen(prefix)) == 0;
}

static int is_covered(const char *path) {
    return is_under(path, "FULL_DISK_UNDER") && !is_under(path, "FULL_DISK_BUT");
}

/* An offset of -1 is the place where the descriptor would write next. */
static int needs_room(int fd, size_t count, off64_t offset) {
    char link[32], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !is_covered(path) || fstat(fd, &status) < 0) return 0;
    if (offset < 0) offset = fcntl(fd, F_GETFL) & O_APPEND ? status.st_size : lseek(fd, 0, SEEK_CUR);
    return S_ISREG(status.st_mode) && offset + (off64_t)count > status.st_size;
}

static int refuse(void) {
    errno = ENOSPC;
    return -1;
}

ssize_t write(int fd, const void *data, size_t count) {
    return is_full() && needs_room(fd, count, -1) ? refuse() : REAL(write)(fd, data, count);
}

ssize_t pwrite(int fd, const void *data, size_t count, off_t offset) {
    return is_full() && needs_room(fd, count, offset) ? refuse() : REAL(pwrite)(fd, data, count, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t count, off64_t offset) {
    return is_full() && needs_room(fd, count, offset) ? refuse() : REAL(pwrite64)(fd, data, count, offset);
}

int mkdir(const char *path, mode_t mode) {
    char here[PATH_MAX];
    if (is_full() && access(path, F_OK) < 0) {
        const char *place = path[0] == '/' ? path : getcwd(here, sizeof here);
        if (place && is_covered(place)) return refuse();
    }
    return REAL(mkdir)(path, mode);
}
