/* Prints call sites as the plugin would record them, each with the compiler's own word on where it
 * is: "FUNCTION LINE OFFSET". */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>

extern const Elf64_Ehdr __ehdr_start; /* lies at the load bias of a position-independent program */

__attribute__((noinline)) static void print_caller(const char *function, int line)
{
    uintptr_t offset = (uintptr_t)__builtin_return_address(0) - (uintptr_t)&__ehdr_start;
    printf("%s %d %ju\n", function, line, (uintmax_t)offset);
}

static inline __attribute__((always_inline)) void inlined_by_user(void)
{
    print_caller(__func__, __LINE__);
}

static inline __attribute__((always_inline)) void library_wrapper(const char *function, int line);

int main(void)
{
    print_caller(__func__, __LINE__);
    inlined_by_user();
    library_wrapper(__func__, __LINE__);
    return 0;
}

/* Stands for a template such as cudaMalloc<T>. */
#line 1 "/usr/local/cuda/include/cuda_runtime.h"
static inline void library_wrapper(const char *function, int line)
{
    print_caller(function, line);
}
