/* A scenario: statements that call functions by name. README.md describes the language. */
#ifndef VT_FAKE_HOST_SCRIPT_H
#define VT_FAKE_HOST_SCRIPT_H

#include "tests/fake_cuda/clients/caller.h"
#include "tests/fake_cuda/driver/control.h"

#define SCRIPT_MAX_VARIABLES 64
#define SCRIPT_NO_VARIABLE (-1)

struct argument {
    enum { CONSTANT, VARIABLE, ADDRESS_OF_VARIABLE } kind;
    int64_t value; /* a number, the address of a string, or a variable's index */
};

struct statement {
    const char *verb;
    int result; /* the variable that takes it */
    struct argument arguments[CALL_MAX_ARGUMENTS];
    struct statement *body; /* of a statement that ends in { */
    struct statement *next;
    void *_Atomic function; /* found at the first call */
};

/* Fails the program on bad syntax. The statements point into `text` and are never freed. */
struct statement *script_parse(char *text);

#endif
