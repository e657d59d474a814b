#include "plugin/core/warn.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void vt_warn(const char *format, ...)
{
    int saved_errno = errno;
    char line[1024] = "vramtrace: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';

    /* A full pipe would block the host, and a broken one would send it SIGPIPE. */
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&out, 1, 0) == 1 && out.revents == POLLOUT) {
        ssize_t written = write(STDERR_FILENO, line, length);
        (void)written;
    }
    errno = saved_errno;
}
