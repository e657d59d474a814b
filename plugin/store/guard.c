#include "plugin/store/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/size.h"

static struct open_file {
    atomic_int descriptor; /* 0 when unused: SQLite never keeps a standard stream's number */
    dev_t device;
    ino_t inode;
} files[8];

static const char *failure;

const char *vt_guard_failure(void)
{
    return failure;
}

static struct open_file *file_of(int descriptor)
{
    for (size_t i = 0; i < VT_COUNT(files); i++)
        if (files[i].descriptor == descriptor)
            return &files[i];
    return NULL;
}

static bool still_ours(int descriptor)
{
    const struct open_file *file = descriptor ? file_of(descriptor) : NULL;
    struct stat status;
    if (!file || (fstat(descriptor, &status) == 0 && status.st_dev == file->device &&
                  status.st_ino == file->inode))
        return true;
    failure = "the program closed the recording's file descriptor";
    errno = EBADF;
    return false;
}

static int guarded_open(const char *path, int flags, int mode)
{
    int descriptor = open(path, flags, mode);
    struct open_file *file = file_of(0);
    struct stat status;
    if (descriptor > STDERR_FILENO && file && fstat(descriptor, &status) == 0) {
        file->device = status.st_dev;
        file->inode = status.st_ino;
        file->descriptor = descriptor;
    }
    return descriptor;
}

static int guarded_close(int descriptor)
{
    bool ours = still_ours(descriptor);
    struct open_file *file = file_of(descriptor);
    if (file)
        file->descriptor = 0;
    return ours ? close(descriptor) : 0;
}

static ssize_t explained(ssize_t result)
{
    if (result < 0 && errno == ENOSPC)
        failure = "the disk is full";
    else if (result < 0 && errno == EDQUOT)
        failure = "the disk quota is used up";
    else if (result < 0 && errno == EFBIG)
        failure = "the file reached the size limit of ulimit -f";
    return result;
}

static ssize_t guarded_pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    return still_ours(descriptor) ? explained(pwrite(descriptor, bytes, size, offset)) : -1;
}

static ssize_t guarded_write(int descriptor, const void *bytes, size_t size)
{
    return still_ours(descriptor) ? explained(write(descriptor, bytes, size)) : -1;
}

static int guarded_ftruncate(int descriptor, off_t size)
{
    return still_ours(descriptor) ? (int)explained(ftruncate(descriptor, size)) : -1;
}

/* A lock on the open file, unlike a POSIX lock, survives the program's closing the same file. */
static int guarded_fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    struct flock *lock = va_arg(arguments, void *);
    va_end(arguments);
    if (!still_ours(descriptor))
        return -1;
    if (command != F_SETLK && command != F_GETLK)
        return fcntl(descriptor, command, lock);
    lock->l_pid = 0;
    int result = fcntl(descriptor, command == F_SETLK ? F_OFD_SETLK : F_OFD_GETLK, lock);
    if (result != 0 && errno == EINVAL)
        result = fcntl(descriptor, command, lock);
    /* Some cluster filesystems are mounted with no locks at all. There is only one writer. */
    if (result != 0 && (errno == ENOSYS || errno == ENOLCK || errno == EOPNOTSUPP)) {
        if (command == F_GETLK)
            lock->l_type = F_UNLCK;
        return 0;
    }
    return result;
}

/* A forked child that kept a mapping or a descriptor would keep our locks after our death. */
static void *guarded_mmap(void *address, size_t size, int protection, int flags, int descriptor,
                          off_t offset)
{
    if (!still_ours(descriptor))
        return MAP_FAILED;
    void *memory = mmap(address, size, protection, flags, descriptor, offset);
    if (memory != MAP_FAILED)
        madvise(memory, size, MADV_DONTFORK);
    return memory;
}

static void in_forked_child(void)
{
    for (size_t i = 0; i < VT_COUNT(files); i++)
        if (files[i].descriptor)
            guarded_close(files[i].descriptor);
    failure = NULL;
}

static void install(void)
{
    static const struct {
        const char *name;
        void *function;
    } calls[] = {
        {"open", guarded_open},     {"close", guarded_close},         {"write", guarded_write},
        {"pwrite", guarded_pwrite}, {"pwrite64", guarded_pwrite},     {"fcntl", guarded_fcntl},
        {"mmap", guarded_mmap},     {"ftruncate", guarded_ftruncate},
    };
    /* With no mutexes, none is left locked in a forked child. */
    sqlite3_config(SQLITE_CONFIG_SINGLETHREAD);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    for (size_t i = 0; vfs && i < VT_COUNT(calls); i++)
        vfs->xSetSystemCall(vfs, calls[i].name, (sqlite3_syscall_ptr)calls[i].function);
    pthread_atfork(NULL, NULL, in_forked_child);
}

void vt_guard_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
}
