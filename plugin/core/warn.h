/* The plugin's only output: single lines on stderr. Any thread. */
#ifndef VT_CORE_WARN_H
#define VT_CORE_WARN_H

void vt_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
