#include "analysis/cmd/manual/manual.h"

static const char *escape(char character)
{
    switch (character) {
    case '\\':
        return "\\e";
    case '-':
        return "\\-";
    case '\'':
        return "\\(aq";
    case '`':
        return "\\(ga";
    default:
        return NULL;
    }
}

/* `before` is roff. "\&" keeps a line that starts with a dot from being a request. */
static void print(FILE *out, const char *before, const char *text)
{
    fprintf(out, "%s\\&", before);
    for (; *text; text++) {
        if (*text == '\n') {
            fputs("\n.PP\n\\&", out);
            text += text[1] == '\n';
        } else if (escape(*text)) {
            fputs(escape(*text), out);
        } else {
            fputc(*text, out);
        }
    }
    fputc('\n', out);
}

static void print_definition(FILE *out, const char *name, const char *meaning)
{
    print(out, ".TP\n.B ", name);
    print(out, "", meaning);
}

static void print_examples(FILE *out, const struct vt_command *command)
{
    fputs(".RS 4\n.EX\n", out);
    for (const char *const *example = command->examples; example && *example; example++)
        print(out, "", *example);
    fputs(".EE\n.RE\n", out);
}

static void print_command(FILE *out, const struct vt_command *command)
{
    VT_AUTO_FREE char *usage = vt_format("vramtrace %s %s", command->name, command->usage);
    VT_AUTO_FREE char *summary = vt_format("%s.", command->summary);
    print(out, ".SS ", command->name);
    print(out, ".B ", usage);
    print(out, ".PP\n", summary);
    if (command->description)
        print(out, "", command->description);
    for (size_t i = 0; i < vt_command_option_count(command); i++) {
        VT_AUTO_FREE char *synopsis = vt_option_synopsis(&command->options[i]);
        print_definition(out, synopsis, command->options[i].help);
    }
    fputs(".PP\nExamples:\n", out);
    print_examples(out, command);
}

void vt_manual_man_page(FILE *out)
{
    fputs(".TH VRAMTRACE 1 \"\" \"vramtrace " VT_VERSION "\"\n.nh\n.ad l\n", out);
    print(out, ".SH NAME\nvramtrace \\- ", vt_overview.summary);
    print(out, ".SH SYNOPSIS\n.B vramtrace\n", vt_overview.usage);
    print(out, ".br\n.B vramtrace\n", "[COMMAND] --help | --version");
    print(out, ".SH DESCRIPTION\n", vt_overview.description);
    fputs(".PP\n", out);
    print_examples(out, &vt_overview);
    fputs(".SH ARGUMENTS\n", out);
    for (const struct vt_term *term = vt_terms; term->name; term++)
        print_definition(out, term->name, term->meaning);
    fputs(".SH COMMANDS\n", out);
    for (const struct vt_command *const *command = vt_commands(); *command; command++)
        print_command(out, *command);
    fputs(".SH SEE ALSO\n.BR nvidia\\-smi (1),\n.BR sqlite3 (1)\n", out);
}
