/* fake_host SCRIPT [WORD...]: runs a scenario against the fakes. See README.md. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fake_cuda/host/script.h"

#define MAX_LIBRARIES 8
#define MAX_THREADS 64

/* What one thread runs. A new thread or an exit handler starts with a copy of the variables. */
struct task {
    struct statement *body;
    int64_t variables[SCRIPT_MAX_VARIABLES];
    __typeof__(call_function) *call;
};

static void *_Atomic libraries[MAX_LIBRARIES];
static pthread_t threads[MAX_THREADS];
static int thread_count;

static void run(struct task *task, struct statement *statement);

static void *open_library(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        fake_fail("%s", dlerror());
    return library;
}

void load(const char *name)
{
    static int count;
    if (count == MAX_LIBRARIES)
        fake_fail("too many libraries");
    libraries[count++] = open_library(name);
}

void *symbol(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    for (int i = 0; !found && i < MAX_LIBRARIES && libraries[i]; i++)
        found = dlsym(libraries[i], name);
    if (!found)
        fake_fail("nothing that is loaded defines %s", name);
    return found;
}

static void *run_task(void *argument)
{
    struct task *task = argument;
    run(task, task->body);
    free(task);
    return NULL;
}

static void run_at_exit(int status, void *task)
{
    (void)status;
    run_task(task);
}

static struct task *copy_task(const struct task *task, struct statement *body)
{
    struct task *copy = fake_new(sizeof *copy);
    *copy = *task;
    copy->body = body;
    return copy;
}

void join(void)
{
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
}

static void start_threads(const struct task *task, struct statement *body, int64_t count)
{
    for (; count > 0; count--)
        if (thread_count == MAX_THREADS ||
            pthread_create(&threads[thread_count++], NULL, run_task, copy_task(task, body)) != 0)
            fake_fail("cannot start a thread");
}

static int64_t run_block(struct task *task, const struct statement *block, int64_t argument)
{
    if (strcmp(block->verb, "repeat") == 0) {
        for (int64_t round = 0; round != argument; round++) {
            if (block->result != SCRIPT_NO_VARIABLE)
                task->variables[block->result] = round;
            run(task, block->body);
        }
    } else if (strcmp(block->verb, "threads") == 0) {
        start_threads(task, block->body, argument);
    } else if (strcmp(block->verb, "at_exit") == 0) {
        on_exit(run_at_exit, copy_task(task, block->body));
    } else if (strcmp(block->verb, "from") == 0) {
        task->call = dlsym(open_library((const char *)argument), "call_function");
        run(task, block->body);
        task->call = call_function;
    } else if (strcmp(block->verb, "fork") == 0) {
        pid_t child = fork();
        if (child != 0)
            return child;
        run(task, block->body);
        exit(0);
    } else {
        fake_fail("%s takes no block", block->verb);
    }
    return argument;
}

static int64_t run_call(struct task *task, struct statement *statement, const int64_t *arguments)
{
    if (!statement->function)
        statement->function = symbol(statement->verb);
    int64_t result = task->call(statement->function, arguments);
    if (strncmp(statement->verb, "cu", 2) != 0 || strncmp(statement->verb, "cudnn_", 6) == 0)
        return result;
    int status = (int)result;
    if (status != 0 && statement->result == SCRIPT_NO_VARIABLE)
        fake_fail("%s returned %d", statement->verb, status);
    return status;
}

static void run(struct task *task, struct statement *statement)
{
    for (; statement; statement = statement->next) {
        int64_t arguments[CALL_MAX_ARGUMENTS];
        for (int i = 0; i < CALL_MAX_ARGUMENTS; i++) {
            struct argument given = statement->arguments[i];
            arguments[i] = given.kind == CONSTANT   ? given.value
                           : given.kind == VARIABLE ? task->variables[given.value]
                                                    : (intptr_t)&task->variables[given.value];
        }
        int64_t result = statement->body ? run_block(task, statement, arguments[0])
                                         : run_call(task, statement, arguments);
        if (statement->result != SCRIPT_NO_VARIABLE)
            task->variables[statement->result] = result;
    }
}

int main(int argc, char **argv)
{
    static struct task task = {.call = call_function};
    static char *text;
    FILE *file = argc > 1 ? fopen(argv[1], "re") : NULL;
    if (!file || getdelim(&text, &(size_t){0}, '\0', file) < 0)
        fake_fail("usage: fake_host SCRIPT [WORD...]");
    fclose(file);
    task.body = script_parse(text);
    run(&task, task.body);
    return 0;
}
