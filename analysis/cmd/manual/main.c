/* Usage: vt_manual MAN_PAGE COMPLETION MARKDOWN */
#include "analysis/cmd/manual/manual.h"

int main(int argc, char **argv)
{
    void (*const writers[])(FILE *) = {vt_manual_man_page, vt_manual_completion,
                                       vt_manual_markdown};
    if (argc != 1 + VT_COUNT(writers)) {
        fputs("usage: vt_manual MAN_PAGE COMPLETION MARKDOWN\n", stderr);
        return 2;
    }
    for (size_t i = 0; i < VT_COUNT(writers); i++) {
        FILE *out = fopen(argv[i + 1], "w");
        if (out)
            writers[i](out);
        if (!out || fclose(out) != 0) {
            perror(argv[i + 1]);
            return 1;
        }
    }
    return 0;
}
