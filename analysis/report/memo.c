#include "analysis/report/memo.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A key picks one of this many files and evicts what was there, so the folder needs no cleaning. */
#define SLOTS 8192
#define LARGEST_RESULT (16 * VT_MIB)
#define SQLITE_HEADER_BYTES 100

struct header {
    uint64_t key, checksum;
};

static uint64_t mix_status(uint64_t hash, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return hash;
    const int64_t facts[] = {status.st_dev,         status.st_ino,          status.st_size,
                             status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                             status.st_ctim.tv_nsec};
    return vt_hash_bytes(hash, facts, sizeof facts);
}

uint64_t vt_memo_identity(const char *path)
{
    VT_AUTO_FREE char *log = vt_format("%s-wal", path);
    uint64_t hash = vt_hash_text(vt_hash_text(0, VT_VERSION), path);
    hash = mix_status(mix_status(mix_status(hash, "/proc/self/exe"), path), log);
    /* File times are coarse; SQLite's header counts every change. */
    char header[SQLITE_HEADER_BYTES];
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0) {
        hash = vt_hash_bytes(hash, header, vt_max(read(file, header, sizeof header), 0));
        close(file);
    }
    return hash;
}

/* NULL where the user has no folder for caches. */
static char *slot_path(uint64_t key)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    unsigned slot = key % SLOTS;
    if (base && base[0] == '/')
        return vt_format("%s/vramtrace/%04x", base, slot);
    return home && home[0] == '/' ? vt_format("%s/.cache/vramtrace/%04x", home, slot) : NULL;
}

/* The result in a slot, if it is whole and has this key. */
static char *read_slot(FILE *file, uint64_t key, size_t *size)
{
    struct header header;
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || status.st_uid != geteuid() ||
        status.st_size > LARGEST_RESULT || fread(&header, sizeof header, 1, file) != 1 ||
        header.key != key)
        return NULL;
    char *result = vt_alloc(status.st_size, 1);
    *size = fread(result, 1, status.st_size, file);
    if (vt_hash_bytes(key, result, *size) == header.checksum)
        return result;
    free(result);
    return NULL;
}

bool vt_memo_load(uint64_t key, vt_archive_walk *walk, void *object)
{
    VT_AUTO_FREE char *path = slot_path(key);
    FILE *file = path ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    size_t size = 0;
    VT_AUTO_FREE char *result = read_slot(file, key, &size);
    fclose(file);
    struct vt_archive archive = {result ? fmemopen(result, size, "r") : NULL, .reading = true};
    if (!archive.stream)
        return false;
    walk(&archive, object);
    fclose(archive.stream);
    return true;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void vt_memo_store(uint64_t key, vt_archive_walk *walk, void *object)
{
    VT_AUTO_FREE char *path = slot_path(key);
    VT_AUTO_FREE char *result = NULL;
    size_t size = 0;
    struct vt_archive archive = {.stream = path ? open_memstream(&result, &size) : NULL};
    if (!archive.stream)
        return;
    walk(&archive, object);
    if (fclose(archive.stream) != 0 || size > LARGEST_RESULT)
        return;
    make_parents(path);
    /* A reader that meets a half-written file, or two writers' bytes, sees a wrong checksum. */
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    struct header header = {key, vt_hash_bytes(key, result, size)};
    if (write(file, &header, sizeof header) < 0 || write(file, result, size) != (ssize_t)size)
        unlink(path);
    close(file);
}

void vt_archive_bytes(struct vt_archive *archive, void *bytes, size_t size)
{
    if (!archive->reading)
        fwrite(bytes, 1, size, archive->stream);
    else if (fread(bytes, 1, size, archive->stream) != size)
        memset(bytes, 0, size);
}

void vt_archive_text(struct vt_archive *archive, char **text)
{
    size_t size = *text ? strlen(*text) + 1 : 0;
    VT_ARCHIVE(archive, size);
    if (size == 0)
        return;
    if (archive->reading)
        *text = vt_alloc(size, 1);
    vt_archive_bytes(archive, *text, size - 1);
}
