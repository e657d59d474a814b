#include <string.h>

#include "analysis/cmd/manual/manual.h"

static char *escaped(const char *text, const char *specials)
{
    char *copy = vt_strdup("");
    for (; text && *text; text++)
        vt_append(&copy, "%s%c", strchr(specials, *text) ? "\\" : "", *text);
    return copy;
}

static void print_prose(FILE *out, const char *text)
{
    VT_AUTO_FREE char *prose = escaped(text, "*<");
    char *rest = prose;
    for (const char *line; (line = strsep(&rest, "\n"));)
        vt_paragraph(out, VT_PLAIN, 0, "%s", line);
}

static void print_definition(FILE *out, const char *name, const char *meaning)
{
    VT_AUTO_FREE char *code = escaped(name, "|");
    VT_AUTO_FREE char *prose = escaped(meaning, "|*<");
    fprintf(out, "| `%s` | %s |\n", code, prose);
}

static void print_examples(FILE *out, const struct vt_command *command)
{
    fputs("\n```sh\n", out);
    for (const char *const *example = command->examples; example && *example; example++)
        fprintf(out, "%s\n", *example);
    fputs("```\n", out);
}

static void print_command(FILE *out, const struct vt_command *command)
{
    fprintf(out, "\n## %s\n\n    vramtrace %s%s%s\n\n", command->name, command->name,
            *command->usage ? " " : "", command->usage);
    print_prose(out, command->description);
    if (vt_command_option_count(command) > 0)
        fputs("\n| Option | Meaning |\n|---|---|\n", out);
    for (size_t i = 0; i < vt_command_option_count(command); i++) {
        VT_AUTO_FREE char *synopsis = vt_option_synopsis(&command->options[i]);
        print_definition(out, synopsis, command->options[i].help);
    }
    print_examples(out, command);
}

void vt_manual_markdown(FILE *out)
{
    fputs("<!-- Generated from analysis/cmd/ by: cmake --build build --target command-docs -->\n"
          "# Commands\n\n",
          out);
    print_prose(out, vt_overview.description);
    fputs("\n| Command | Job |\n|---|---|\n", out);
    for (const struct vt_command *const *command = vt_commands(); *command; command++)
        fprintf(out, "| [`%s`](#%s) | %s |\n", (*command)->name, (*command)->name,
                (*command)->summary);
    fputs("\n| Argument | Meaning |\n|---|---|\n", out);
    for (const struct vt_term *term = vt_terms; term->name; term++)
        print_definition(out, term->name, term->meaning);
    for (const struct vt_command *const *command = vt_commands(); *command; command++)
        print_command(out, *command);
}
