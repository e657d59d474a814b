#include "analysis/cmd/question_options.h"

static struct vt_error *read_bound(const struct vt_arguments *arguments, const char *name,
                                   int64_t *bytes)
{
    VT_TRY(vt_option_size(arguments, name, bytes));
    if (*bytes != VT_NULL && *bytes < VT_MIB)
        return vt_errorf("--%s %s is less than 1 MiB; a plain number is bytes, so write a unit, as "
                         "in 8G",
                         name, vt_option_text(arguments, name));
    return NULL;
}

struct vt_error *vt_question_from_arguments(const struct vt_arguments *arguments,
                                            struct vt_question *question, struct vt_study *study)
{
    *study = (struct vt_study){0};
    *question = (struct vt_question){
        .settings = vt_option_text(arguments, "alloc-conf"),
        .benchmark_off = vt_option_text(arguments, "no-benchmark") != NULL,
    };
    struct vt_settings settings = vt_settings_default();
    VT_TRY(vt_settings_apply(&settings, question->settings));
    VT_TRY(read_bound(arguments, "limit", &question->limit));
    VT_TRY(read_bound(arguments, "card", &question->card));
    VT_TRY(vt_option_size(arguments, "workspace-cap", &question->workspace_cap));

    VT_CLEANUP(vt_runs_deinit) struct vt_runs runs = {0};
    VT_TRY(vt_runs_init(&runs, arguments->operands, arguments->operand_count));
    return vt_study_init(study, &runs);
}
