#include "analysis/recording/identity.h"

#include <string.h>

#include "analysis/base/shell.h"
#include "analysis/base/text.h"
#include "schema/format.h"

/* Offsets in SQLite's file header. */
enum {
    PAGE_SIZE_AT = 16,
    WRITE_VERSION_AT = 18,
    PAGE_COUNT_AT = 28,
    USER_VERSION_AT = 60,
    APPLICATION_ID_AT = 68,
    HEADER_BYTES = 100
};

#define SQLITE_MAGIC "SQLite format 3"
#define WAL_VERSION 2

static int64_t big_endian(const unsigned char *bytes, int length)
{
    int64_t number = 0;
    for (int i = 0; i < length; i++)
        number = number << 8 | bytes[i];
    return number;
}

static struct vt_error *name_foreign_file(const char *path, const unsigned char *header)
{
    if (header[0] == 0x80 && header[1] >= 2 && header[1] <= 5) {
        VT_AUTO_FREE char *quoted = vt_shell_quote(path);
        return vt_errorf("%s is a Python pickle, not a recording. If it is a PyTorch memory "
                         "snapshot, import it first:\n  vramtrace import %s -o snapshot.db",
                         path, quoted);
    }
    static const char *const archives[] = {"\x1f\x8b", "\xfd\x37zXZ", "PK\x03\x04", "(\xb5/\xfd"};
    for (size_t i = 0; i < VT_COUNT(archives); i++) {
        if (memcmp(header, archives[i], strlen(archives[i])) == 0)
            return vt_errorf("%s is compressed, not a recording. Unpack a recording first; for a "
                             "PyTorch memory snapshot, use vramtrace import.",
                             path);
    }
    if (big_endian(header, 4) >> 1 == 0x377f0682 >> 1)
        return vt_errorf("%s is the -wal part of a recording. Name the .db file beside it.", path);
    return vt_errorf("%s is not a vramtrace recording: it is not an SQLite file", path);
}

static struct vt_error *check_format(const struct vt_file *file, const unsigned char *header)
{
    if (big_endian(header + APPLICATION_ID_AT, 4) != VT_APPLICATION_ID)
        return vt_errorf("%s is not a vramtrace recording: it is another program's SQLite database",
                         file->path);
    int64_t version = big_endian(header + USER_VERSION_AT, 4);
    if (version > VT_FORMAT_VERSION)
        return vt_errorf("%s has format version %lld, which is newer than the version %d that "
                         "vramtrace " VT_VERSION " reads. Upgrade vramtrace.",
                         file->path, (long long)version, VT_FORMAT_VERSION);
    return version == 0 ? vt_file_damaged(file, "it has no format version") : NULL;
}

struct vt_error *vt_identity_check_header(const struct vt_file *file, bool has_log,
                                          bool *in_wal_mode)
{
    /* Closing a descriptor of our own would drop the locks of other connections to this file. */
    sqlite3_file *handle = NULL;
    sqlite3_int64 size = 0;
    unsigned char header[HEADER_BYTES] = {0};
    sqlite3_file_control(file->db, "main", SQLITE_FCNTL_FILE_POINTER, &handle);
    if (handle->pMethods->xFileSize(handle, &size) != SQLITE_OK ||
        handle->pMethods->xRead(handle, header, (int)vt_min(size, HEADER_BYTES), 0) != SQLITE_OK)
        return vt_errorf("cannot read %s: input/output error", file->path);
    if (size == 0)
        return vt_errorf("%s is empty. Was the disk full, or the copy cut short?", file->path);
    if (memcmp(header, SQLITE_MAGIC, vt_min(size, sizeof SQLITE_MAGIC)) != 0)
        return name_foreign_file(file->path, header);
    if (size < HEADER_BYTES)
        return vt_errorf("%s is truncated: it has only %s", file->path, vt_size(size).text);
    VT_TRY(check_format(file, header));
    int64_t page_size = big_endian(header + PAGE_SIZE_AT, 2);
    int64_t whole = (page_size == 1 ? 65536 : page_size) * big_endian(header + PAGE_COUNT_AT, 4);
    if (size < whole && !has_log)
        return vt_errorf("%s is truncated: it has %s of its %s bytes. Copy it again.", file->path,
                         vt_number(size).text, vt_number(whole).text);
    *in_wal_mode = header[WRITE_VERSION_AT] == WAL_VERSION;
    return NULL;
}

/* Views and virtual tables have no root page; generated columns are hidden ones. */
static const char columns_sql[] =
    "SELECT t.name || '.' || c.name, c.type || c.pk "
    "FROM sqlite_schema AS t, pragma_table_xinfo(t.name) AS c "
    "WHERE t.type = 'table' AND t.rootpage > 0 AND t.sql LIKE 'CREATE TABLE%' AND c.hidden = 0";

static uint64_t column_key(sqlite3_stmt *row)
{
    uint64_t name = vt_hash_text(0, (const char *)sqlite3_column_text(row, 0));
    return vt_hash_text(name, (const char *)sqlite3_column_text(row, 1));
}

static struct vt_error *find_missing_column(const struct vt_file *file, const struct vt_map *found)
{
    sqlite3 *model = NULL;
    sqlite3_stmt *row = NULL;
    struct vt_error *error = NULL;
    if (sqlite3_open(":memory:", &model) != SQLITE_OK ||
        sqlite3_exec(model, vt_schema_tables, NULL, NULL, NULL) != SQLITE_OK ||
        sqlite3_prepare_v2(model, columns_sql, -1, &row, NULL) != SQLITE_OK)
        error = vt_errorf("cannot load the built-in schema: %s", sqlite3_errmsg(model));
    while (!error && sqlite3_step(row) == SQLITE_ROW) {
        if (vt_map_find(found, column_key(row)))
            continue;
        VT_AUTO_FREE char *cause = vt_format("the table column %s is missing or altered",
                                             (const char *)sqlite3_column_text(row, 0));
        error = vt_file_damaged(file, cause);
    }
    sqlite3_finalize(row);
    sqlite3_close(model);
    return error;
}

struct vt_error *vt_identity_check_tables(const struct vt_file *file)
{
    VT_CLEANUP(vt_map_deinit) struct vt_map found = {0};
    sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(file->db, columns_sql, -1, &row, NULL) != SQLITE_OK)
        return vt_file_error(file);
    while (sqlite3_step(row) == SQLITE_ROW)
        *vt_map_at(&found, column_key(row)) = 1;
    if (sqlite3_finalize(row) != SQLITE_OK)
        return vt_file_error(file);
    return find_missing_column(file, &found);
}
