/* The tables that add up: the ledger, the cache and the whole card. */
#include <inttypes.h>

#include "analysis/render/sections.h"

/* Of one category, or of the card's other processes; the rest are summed in a row. */
#define ROWS_SHOWN 5

static const char *const meanings[VT_CATEGORY_COUNT] = {
    [VT_CATEGORY_TENSORS] = "live tensors",
    [VT_CATEGORY_WORKSPACE] = "scratch memory for the library's kernels",
    [VT_CATEGORY_CACHE] = "reserved, but holding no tensor",
    [VT_CATEGORY_LIBRARY] = "allocated by the library itself",
    [VT_CATEGORY_APPLICATION] = "allocated by the program",
    [VT_CATEGORY_CONTEXT] = "paid by every process that uses the GPU",
    [VT_CATEGORY_CODE] = "kernels loaded on first use",
    [VT_CATEGORY_STREAMS] = "the driver's state for each stream",
    [VT_CATEGORY_LOCAL_MEMORY] = "kernels' stacks",
    [VT_CATEGORY_GRAPHS] = "CUDA graphs and their allocations",
    [VT_CATEGORY_PROFILER] = "absent when you run without vramtrace",
    [VT_CATEGORY_UNATTRIBUTED] = "no recorded call explains it",
};

static void add_category(struct vt_table *table, const struct vt_ledger *ledger,
                         enum vt_category category)
{
    int64_t count = 0, rest = ledger->totals[category];
    VT_FOR_EACH (row, &ledger->rows) {
        if (row->category != category || ++count > ROWS_SHOWN)
            continue;
        const char *meaning = count == 1 ? meanings[category] : NULL;
        vt_table_row(table, vt_category_name(category), row->owner, vt_mib(row->bytes).text,
                     row->measured ? "measured" : "derived", row->detail ? row->detail : meaning);
        rest -= row->bytes;
    }
    if (count > ROWS_SHOWN) {
        VT_AUTO_FREE char *others = vt_format("%s more", vt_number(count - ROWS_SHOWN).text);
        vt_table_row(table, vt_category_name(category), others, vt_mib(rest).text, NULL, NULL);
    }
}

static void print_apart(FILE *out, const struct vt_ledger *ledger)
{
    const struct {
        int64_t bytes;
        const char *words;
    } kinds[] = {
        {ledger->pinned_host, "of pinned host memory"},
        {ledger->managed, "of managed memory, which moves between host and GPU"},
        {ledger->imported, "imported from other processes or APIs"},
    };
    VT_AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < VT_COUNT(kinds); i++) {
        if (kinds[i].bytes > 0)
            vt_append(&text, "%s%s %s", text ? "; " : "", vt_size(kinds[i].bytes).text,
                      kinds[i].words);
    }
    if (text)
        vt_paragraph(out, VT_PLAIN, VT_SECTION_INDENT, "Not in this total: %s.", text);
}

void vt_section_ledger(FILE *out, const struct vt_report_moment *at, const char *when)
{
    const struct vt_ledger *ledger = &at->ledger;
    VT_AUTO_FREE char *step =
        at->step == VT_NULL ? NULL : vt_format(", in step %" PRId64, at->step);
    vt_section_heading(out, "Ledger %s (%.2f s%s)", when, (double)at->time_ns / 1e9,
                       step ? step : "");
    struct vt_table table = {.alignment = "llrll", .indent = VT_SECTION_INDENT};
    vt_table_row(&table, "category", "owner", "MiB", "basis", NULL);
    for (int category = 0; category < VT_CATEGORY_COUNT; category++)
        add_category(&table, ledger, category);
    if (ledger->process != VT_NULL)
        vt_table_row(&table, "total", NULL, vt_mib(ledger->process).text, "measured",
                     "what nvidia-smi shows");
    else
        vt_table_row(&table, "total", NULL, vt_mib(ledger->tracked).text, NULL,
                     "nvidia-smi's figure is unknown, and higher");
    vt_table_print(&table, out);
    print_apart(out, ledger);
}

void vt_section_cache(FILE *out, const struct vt_report_moment *at)
{
    static const char *const labels[VT_CACHE_PART_COUNT] = {
        [VT_CACHE_FREE_SEGMENTS] = "in wholly free segments",
        [VT_CACHE_PINNED] = "in segments that live blocks pin",
        [VT_CACHE_OTHER_STREAMS] = "kept for other streams",
        [VT_CACHE_GRAPH_POOLS] = "kept for CUDA graphs and private pools",
        [VT_CACHE_PENDING] = "freed, but waiting on record_stream",
        [VT_CACHE_UNMAPPED] = "in segments that were not seen",
    };
    /* A small-pool segment or two is not worth a table. */
    int64_t cache = at->ledger.totals[VT_CATEGORY_CACHE];
    if (cache <= 4 * VT_MIB)
        return;
    vt_section_heading(out, "Of the cache, empty_cache() would release %s",
                       at->cache_releasable > 0 ? vt_size(at->cache_releasable).text : "nothing");
    struct vt_table table = {.alignment = "lr", .indent = VT_SECTION_INDENT};
    vt_table_row(&table, NULL, "MiB");
    for (int part = 0; part < VT_CACHE_PART_COUNT; part++) {
        if (at->cache_parts[part] != 0)
            vt_table_row(&table, labels[part], vt_mib(at->cache_parts[part]).text);
    }
    vt_table_row(&table, "total", vt_mib(cache).text);
    vt_table_print(&table, out);
}

static void add_other_processes(struct vt_table *table, const struct vt_card *card)
{
    int64_t rest = card->others;
    size_t shown = vt_min((int64_t)card->processes.count, ROWS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct vt_card_process *process = &card->processes.items[i];
        vt_table_cell(table, "%s (pid %" PRId64 ", %s)", process->name ? process->name : "unnamed",
                      process->pid, process->kind);
        vt_table_cell(table, "%s", vt_mib(process->bytes).text);
        rest -= vt_max(process->bytes, 0);
    }
    if (rest != 0)
        vt_table_row(table, shown < card->processes.count ? "other processes" : "other use",
                     vt_mib(rest).text);
}

void vt_section_card(FILE *out, const struct vt_report_moment *at)
{
    if (at->card_free == VT_NULL)
        return;
    vt_section_heading(out, "The whole card");
    struct vt_table table = {.alignment = "lr", .indent = VT_SECTION_INDENT};
    vt_table_row(&table, NULL, "MiB");
    vt_table_row(&table, "this process", vt_mib(at->ledger.process).text);
    add_other_processes(&table, &at->card);
    if (at->card.reserved > 0)
        vt_table_row(&table, "the driver's reserve", vt_mib(at->card.reserved).text);
    vt_table_row(&table, "free", vt_mib(at->card_free).text);
    vt_table_row(&table, "total", vt_mib(at->card.total).text);
    vt_table_print(&table, out);
}
