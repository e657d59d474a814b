/* The sentences that a report opens with. */
#include <string.h>

#include "analysis/base/text.h"
#include "analysis/report/entry.h"

/* A sentence names this many parts, and sums the rest. */
#define NAMED_PARTS 4

char *vt_report_moment_words(const struct vt_report *report)
{
    static const struct {
        const char *prefix, *before, *after;
    } forms[] = {
        {"peak", "at the peak", ""},        {"end", "at the end", ""},
        {"oom", "when memory ran out", ""}, {"step:", "at the end of step ", ""},
        {"mark:", "at the mark '", "'"},    {"time:", "at ", " s"},
    };
    for (size_t i = 0; i < VT_COUNT(forms); i++) {
        size_t length = strlen(forms[i].prefix);
        if (strncmp(report->moment, forms[i].prefix, length) == 0)
            return vt_format("%s%s%s", forms[i].before, report->moment + length, forms[i].after);
    }
    return vt_strdup(report->moment);
}

struct part {
    const char *words;
    int64_t bytes;
};

struct parts {
    struct part list[VT_CATEGORY_COUNT];
    size_t count;
};

static void add_part(struct parts *parts, const char *words, int64_t bytes)
{
    if (bytes > 0)
        parts->list[parts->count++] = (struct part){words, bytes};
}

static int largest_first(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return a->bytes != b->bytes ? vt_compare(b->bytes, a->bytes) : strcmp(a->words, b->words);
}

/* "518 MiB for the CUDA context, 12.0 MiB for vramtrace itself and 2.0 MiB for other things" */
static void append_parts(char **text, struct parts *parts)
{
    vt_sort(parts->list, parts->count, sizeof *parts->list, largest_first);
    if (parts->count > NAMED_PARTS + 1) {
        for (; parts->count > NAMED_PARTS + 1; parts->count--)
            parts->list[NAMED_PARTS].bytes += parts->list[parts->count - 1].bytes;
        parts->list[NAMED_PARTS].words = "other things";
    }
    for (size_t i = 0; i < parts->count; i++) {
        const char *joint = i + 1 == parts->count ? " and " : ", ";
        vt_append(text, "%s%s for %s", i == 0 ? ": " : joint, vt_size(parts->list[i].bytes).text,
                  parts->list[i].words);
    }
    vt_append(text, ".");
}

/* What a process pays for using CUDA at all. */
static bool is_fixed(enum vt_category category)
{
    return category == VT_CATEGORY_CONTEXT || category == VT_CATEGORY_CODE ||
           category == VT_CATEGORY_STREAMS || category == VT_CATEGORY_PROFILER;
}

static int64_t fixed_cost(const struct vt_ledger *ledger)
{
    int64_t bytes = 0;
    for (int category = 0; category < VT_CATEGORY_COUNT; category++)
        bytes += is_fixed(category) ? ledger->totals[category] : 0;
    return bytes;
}

static bool is_mostly_fixed(const struct vt_ledger *ledger)
{
    return ledger->process > 0 && ledger->totals[VT_CATEGORY_TENSORS] > 0 &&
           fixed_cost(ledger) > ledger->process / 10 * 9;
}

static char *answer_for_tiny_model(const struct vt_ledger *ledger, const char *when)
{
    char *text = vt_format(
        "The model and its other tensors take only %s %s. nvidia-smi shows %s because the rest is "
        "a fixed cost that comes with using CUDA, however small the model",
        vt_size(ledger->totals[VT_CATEGORY_TENSORS]).text, when, vt_size(ledger->process).text);
    struct parts parts = {0};
    for (int category = VT_CATEGORY_TENSORS + 1; category < VT_CATEGORY_COUNT; category++)
        add_part(&parts, vt_category_words(category), ledger->totals[category]);
    append_parts(&text, &parts);
    return text;
}

/* Names the owner where one holds nearly all of a category, as XLA does in a JAX program. */
static const char *sole_owner(const struct vt_ledger *ledger, enum vt_category category)
{
    VT_FOR_EACH (row, &ledger->rows) {
        if (row->category == category && row->bytes > ledger->totals[category] / 100 * 99)
            return row->owner;
    }
    return NULL;
}

static char *answer_from_ledger(const struct vt_report_moment *at, const char *when)
{
    const struct vt_ledger *ledger = &at->ledger;
    char *text = NULL;
    if (ledger->process != VT_NULL)
        text = vt_format("nvidia-smi shows %s %s", vt_size(ledger->process).text, when);
    else if (ledger->tracked == at->reserved)
        text = vt_format("PyTorch has %s reserved %s", vt_size(at->reserved).text, when);
    else
        text = vt_format("The program holds at least %s %s", vt_size(ledger->tracked).text, when);
    struct parts parts = {0};
    const char *library = sole_owner(ledger, VT_CATEGORY_LIBRARY);
    for (int category = 0; category < VT_CATEGORY_COUNT; category++) {
        bool by_owner = category == VT_CATEGORY_LIBRARY && library;
        if (!is_fixed(category))
            add_part(&parts, by_owner ? library : vt_category_words(category),
                     ledger->totals[category]);
    }
    add_part(&parts, "the fixed cost of CUDA", fixed_cost(ledger));
    append_parts(&text, &parts);
    return text;
}

static void append_largest_holder(char **text, const struct vt_report_moment *at)
{
    const struct vt_holders *lines = &at->holders[VT_BY_LINE];
    if (lines->rows.count > 0 && lines->rows.items[0].named && lines->total >= VT_MIB)
        vt_append(text, " The line that holds the most is %s, with %s.", lines->rows.items[0].name,
                  vt_size(lines->rows.items[0].bytes).text);
}

static char *answer_for(const struct vt_report *report, const struct vt_report_entry *entry)
{
    const struct vt_finding *verdict = vt_report_entry_verdict(entry);
    if (verdict)
        return vt_strdup(verdict->text);
    VT_AUTO_FREE char *when = vt_report_moment_words(report);
    if (is_mostly_fixed(&entry->at.ledger))
        return answer_for_tiny_model(&entry->at.ledger, when);
    char *text = answer_from_ledger(&entry->at, when);
    append_largest_holder(&text, &entry->at);
    return text;
}

void vt_report_write_answer(struct vt_report *report)
{
    report->answer = report->entries.count > 0
                         ? answer_for(report, &report->entries.items[report->focus])
                         : vt_strdup("The program loaded CUDA but took no memory on any GPU.");
}
