#include "analysis/symbols/addr2line.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/origin.h"
#include "common/strings.h"

/* The binary is handed over open, so its path never reaches a command line. */
#define BINARY_FD 3
#define BINARY_PATH "/proc/self/fd/3"

/* Returns what the program printed, ready to read, or NULL if it failed. */
static FILE *ask(char *const *words, FILE *question, int binary)
{
    FILE *answer = tmpfile();
    if (!answer)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(answer), STDOUT_FILENO);
    if (question) {
        posix_spawn_file_actions_adddup2(&actions, fileno(question), STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, binary, BINARY_FD);
    }
    /* With no variables, it asks no debuginfod server. */
    char *no_variables[] = {NULL};
    pid_t pid = 0;
    /* The status stays 0 where an ignored SIGCHLD hides it. */
    int status = posix_spawnp(&pid, words[0], &actions, NULL, words, no_variables);
    while (status == 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    posix_spawn_file_actions_destroy(&actions);
    if (status == 0 && fseek(answer, 0, SEEK_SET) == 0)
        return answer;
    fclose(answer);
    return NULL;
}

bool vt_addr2line_works(void)
{
    FILE *answer = ask((char *[]){"addr2line", "--version", NULL}, NULL, -1);
    return answer && fclose(answer) == 0;
}

/* `place` is "FILE:LINE". Places come innermost first, and the first in the user's code counts. */
static void take_place(struct vt_symbol *symbol, const char *function, char *place)
{
    char *colon = strrchr(place, ':');
    long line = colon ? strtol(colon + 1, NULL, 10) : 0;
    if (line <= 0 || line > INT32_MAX || (symbol->file && !vt_source_is_installed(symbol->file)))
        return;
    *colon = '\0';
    free(symbol->file);
    free(symbol->function);
    symbol->file = vt_strdup(place);
    symbol->line = (int)line;
    symbol->function = strcmp(function, "??") != 0 ? vt_strdup(function) : NULL;
}

static bool read_line(FILE *file, char **line, size_t *capacity)
{
    if (getline(line, capacity, file) <= 0)
        return false;
    (*line)[strcspn(*line, "\n")] = '\0';
    return true;
}

/* Each answer is its address, and then a function and a place for each level of inlining. */
static bool read_answers(FILE *answer, struct vt_symbol *symbols, size_t count)
{
    VT_AUTO_FREE char *function = NULL;
    VT_AUTO_FREE char *place = NULL;
    size_t function_capacity = 0, place_capacity = 0, answers = 0;
    bool found = false;
    while (read_line(answer, &function, &function_capacity)) {
        if (vt_starts_with(function, "0x")) {
            answers++;
        } else if (answers && answers <= count && read_line(answer, &place, &place_capacity)) {
            take_place(&symbols[answers - 1], function, place);
            found |= symbols[answers - 1].file != NULL;
        }
    }
    return found;
}

bool vt_addr2line_resolve(const struct vt_binary *binary, struct vt_symbol *symbols, size_t count)
{
    FILE *question = tmpfile();
    if (!question)
        return false;
    for (size_t i = 0; i < count; i++)
        fprintf(question, "%" PRIx64 "\n", vt_symbol_address(&symbols[i]));
    char *words[] = {"addr2line", "-a", "-f", "-i", "-e", BINARY_PATH, NULL};
    int copy = fcntl(binary->fd, F_DUPFD_CLOEXEC, BINARY_FD + 1);
    FILE *answer = fseek(question, 0, SEEK_SET) == 0 ? ask(words, question, copy) : NULL;
    if (copy >= 0)
        close(copy);
    fclose(question);
    if (!answer)
        return false;
    bool found = read_answers(answer, symbols, count);
    fclose(answer);
    return found;
}
