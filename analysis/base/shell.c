#include "analysis/base/shell.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/base/memory.h"

static bool needs_quotes(const char *word)
{
    /* Braces expand only around a comma or a range, so {batch} stays bare. */
    if (!*word || (strchr(word, '{') && (strchr(word, ',') || strstr(word, ".."))))
        return true;
    for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
        if (*c < 0x80 && !isalnum(*c) && !strchr("_-+=.,:/@%{}", *c))
            return true;
    }
    return false;
}

char *vt_shell_quote(const char *word)
{
    if (!needs_quotes(word))
        return vt_strdup(word);
    char *quoted = vt_strdup("'");
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        vt_append(&quoted, "%.*s'\\''", (int)(quote - word), word);
    vt_append(&quoted, "%s'", word);
    return quoted;
}

char *vt_shell_join(char *const *words)
{
    char *line = vt_strdup("");
    for (char *const *word = words; *word; word++) {
        VT_AUTO_FREE char *quoted = vt_shell_quote(*word);
        vt_append(&line, "%s%s", word == words ? "" : " ", quoted);
    }
    return line;
}

bool vt_shell_finds(const char *name)
{
    VT_AUTO_FREE char *folders = vt_strdup(getenv("PATH"));
    char *rest = folders;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        VT_AUTO_FREE char *path = vt_format("%s/%s", folder, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
    }
    return false;
}
