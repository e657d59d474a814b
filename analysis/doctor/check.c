#include "analysis/doctor/check.h"

#include "analysis/base/text.h"

static const struct {
    const char *word;
    enum vt_style style;
} statuses[] = {
    [VT_CHECK_OK] = {"ok", VT_PLAIN},
    [VT_CHECK_SKIPPED] = {"skipped", VT_DIM},
    [VT_CHECK_WARNING] = {"warning", VT_WARNING},
    [VT_CHECK_FAILED] = {"failed", VT_WARNING},
};

void vt_check_add(struct vt_checks *checks, const char *name, enum vt_check_status status,
                  const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *VT_PUSH(&checks->list) =
        (struct vt_check){name, status, vt_vformat(format, arguments), remedy};
    va_end(arguments);
}

void vt_checks_deinit(struct vt_checks *checks)
{
    VT_FOR_EACH (check, &checks->list)
        free(check->detail);
    free(checks->list.items);
}

enum vt_check_status vt_checks_worst(const struct vt_checks *checks)
{
    enum vt_check_status worst = VT_CHECK_OK;
    VT_FOR_EACH (check, &checks->list)
        worst = check->status > worst ? check->status : worst;
    return worst;
}

void vt_checks_print(FILE *out, const struct vt_checks *checks)
{
    enum { DETAIL_COLUMN = 20 };
    enum vt_check_status worst = vt_checks_worst(checks);
    if (worst == VT_CHECK_FAILED)
        vt_paragraph(out, VT_BOLD, 0,
                     "vramtrace cannot record on this machine yet. It can still analyse recordings "
                     "and PyTorch snapshots made elsewhere.");
    else
        vt_paragraph(out, VT_BOLD, 0, "vramtrace can record on this machine%s.",
                     worst == VT_CHECK_WARNING ? ", with the limits below" : "");
    fputc('\n', out);
    VT_FOR_EACH (check, &checks->list) {
        vt_line(out, statuses[check->status].style, 0, "%-9s%-11s%s", statuses[check->status].word,
                check->name, check->detail);
        if (check->remedy)
            vt_paragraph(out, VT_PLAIN, DETAIL_COLUMN, "%s", check->remedy);
    }
}

void vt_checks_write_json(struct vt_json *json, const char *key, const struct vt_checks *checks)
{
    vt_json_begin_array(json, key);
    VT_FOR_EACH (check, &checks->list) {
        vt_json_begin_object(json, NULL);
        vt_json_text(json, "name", check->name);
        vt_json_text(json, "status", statuses[check->status].word);
        vt_json_text(json, "detail", check->detail);
        vt_json_text(json, "remedy", check->remedy);
        vt_json_end_object(json);
    }
    vt_json_end_array(json);
}
