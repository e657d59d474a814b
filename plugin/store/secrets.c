#include "plugin/store/secrets.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/size.h"
#include "common/strings.h"

#define MASK "***"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LETTERS DIGITS "_-."
#define RANDOM_RUN 32
#define SHORTEST_TOKEN 16

/* By its ending, so that --api-key is secret and --key-dim or --max-tokens is not. */
static bool names_a_secret(const char *word, size_t length)
{
    static const char *const endings[] = {"token",      "secret", "password",    "passwd",
                                          "passphrase", "pwd",    "key",         "credential",
                                          "auth",       "bearer", "credentials", "authorization"};
    for (size_t i = 0; i < VT_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncasecmp(word + length - size, endings[i], size) == 0)
            return true;
    }
    return length >= 5 && strchr("-_.", word[length - 5]) &&
           !strncasecmp(word + length - 4, "pass", 4);
}

static bool looks_secret(const char *word, size_t length)
{
    static const char *const beginnings[] = {"hf_",         "sk-",    "ghp_",  "gho_", "ghs_",
                                             "github_pat_", "xoxb-",  "xoxp-", "AKIA", "ASIA",
                                             "AIza",        "glpat-", "pypi-", "eyJ",  "wandb_v1_"};
    for (size_t i = 0; length >= SHORTEST_TOKEN && i < VT_COUNT(beginnings); i++)
        if (vt_starts_with(word, beginnings[i]) && !memchr(word, '.', SHORTEST_TOKEN))
            return true;
    for (size_t at = 0; at < length;) {
        size_t run = strspn(word + at, LETTERS DIGITS);
        if (run >= RANDOM_RUN && strcspn(word + at, DIGITS) < run &&
            strcspn(word + at, LETTERS) < run)
            return true;
        at += run + 1;
    }
    return false;
}

/* Copies the separator after a secret's name and masks the value. Returns what is left. */
static const char *mask_value(FILE *out, const char *word, const char *after, bool whole_argument)
{
    size_t gap = strspn(after, "=: \"'");
    bool assigned = strcspn(after, "=:") < gap;
    if (!gap || !after[gap] || !(assigned || *word == '-' || strncasecmp(word, "bearer", 6) == 0))
        return after;
    fprintf(out, "%.*s" MASK, (int)gap, after);
    const char *value = after + gap;
    bool quoted = strchr("\"'", value[-1]) || strncasecmp(value, "bearer ", 7) == 0;
    return value + strcspn(value, whole_argument ? "" : quoted ? "\"'" : " \n\"'&,;}");
}

static void write_masked(FILE *out, const char *argument)
{
    for (const char *next = argument; *next;) {
        size_t length = strspn(next, WORD);
        size_t login = vt_starts_with(next, "://") ? 3 + strcspn(next + 3, "@/ ") : 0;
        if (login && next[login] == '@') {
            fputs("://" MASK, out);
            next += login;
        } else if (!length) {
            fputc(*next++, out);
        } else if (looks_secret(next, length)) {
            fputs(MASK, out);
            next += length;
        } else {
            fwrite(next, 1, length, out);
            next = names_a_secret(next, length)
                       ? mask_value(out, next, next + length, next == argument)
                       : next + length;
        }
    }
}

static void write_quoted(FILE *out, const char *text)
{
    if (*text && !text[strspn(text, WORD "/=:,+@%*")]) {
        fputs(text, out);
        return;
    }
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    }
    fputc('\'', out);
}

static void write_argument(FILE *out, const char *argument)
{
    char *masked = NULL;
    size_t size = 0;
    FILE *scratch = open_memstream(&masked, &size);
    if (scratch) {
        write_masked(scratch, argument);
        fclose(scratch);
    }
    write_quoted(out, masked ? masked : MASK);
    free(masked);
}

char *vt_masked_command(const char *arguments, size_t size)
{
    char *command = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&command, &length);
    if (!out)
        return NULL;
    bool is_value_of_secret = false;
    for (const char *next = arguments; next < arguments + size; next += strlen(next) + 1) {
        if (next != arguments)
            fputc(' ', out);
        write_argument(out, is_value_of_secret && !vt_starts_with(next, "--") ? MASK : next);
        is_value_of_secret =
            *next == '-' && !next[strspn(next, WORD)] && names_a_secret(next, strlen(next));
    }
    fclose(out);
    return command;
}
