#include "tests/fake_cuda/host/script.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static int variable_index(const char *name)
{
    static const char *names[SCRIPT_MAX_VARIABLES];
    for (int i = 0; i < SCRIPT_MAX_VARIABLES; i++) {
        if (!names[i])
            names[i] = name;
        if (strcmp(names[i], name) == 0)
            return i;
    }
    fake_fail("too many variables");
}

/* A string keeps its opening quote. */
static char *next_word(char **line)
{
    if (!*line)
        return NULL;
    char *word = *line + strspn(*line, " ");
    if (!*word || *word == '#')
        return NULL;
    bool quoted = *word == '"';
    *line = word + quoted;
    strsep(line, quoted ? "\"" : " ");
    return word;
}

static struct argument parse_argument(const char *word)
{
    if (*word == '"')
        return (struct argument){CONSTANT, (intptr_t)(word + 1)};
    if (*word == '&')
        return (struct argument){ADDRESS_OF_VARIABLE, variable_index(word + 1)};
    if (isalpha(*word))
        return (struct argument){VARIABLE, variable_index(word)};
    char *rest;
    int64_t number = strtoll(word, &rest, 0);
    if (*rest && !vt_size_parse(word, &number))
        fake_fail("%s is not a number", word);
    return (struct argument){CONSTANT, number};
}

static struct statement *parse_block(char **text);

static struct statement *parse_statement(char *first, char *line, char **text)
{
    struct statement *statement = fake_new(sizeof *statement);
    statement->verb = first;
    statement->result = SCRIPT_NO_VARIABLE;
    int count = 0;
    for (char *word; (word = next_word(&line));) {
        if (strcmp(word, "=") == 0) {
            statement->result = variable_index(first);
            statement->verb = next_word(&line);
        } else if (strcmp(word, "{") == 0) {
            if (next_word(&line))
                fake_fail("a { must end its statement");
            statement->body = parse_block(text);
        } else if (count < CALL_MAX_ARGUMENTS) {
            statement->arguments[count++] = parse_argument(word);
        } else {
            fake_fail("too many arguments for %s", first);
        }
    }
    return statement;
}

static struct statement *parse_block(char **text)
{
    struct statement *first = NULL, **place = &first;
    for (char *line; (line = strsep(text, "\n;"));) {
        char *word = next_word(&line);
        if (!word)
            continue;
        if (strcmp(word, "}") == 0)
            break;
        *place = parse_statement(word, line, text);
        place = &(*place)->next;
    }
    return first;
}

struct statement *script_parse(char *text)
{
    return parse_block(&text);
}
