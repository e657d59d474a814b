#include "plugin/core/thread.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread uint32_t id;

uint32_t vt_thread_id(void)
{
    if (!id)
        id = syscall(SYS_gettid);
    return id;
}

void vt_thread_forget_id(void)
{
    id = 0;
}

bool vt_thread_start(const char *name, void *(*function)(void *))
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, function, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}
