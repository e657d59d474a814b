#include "analysis/report/walks.h"

#include "analysis/report/report.h"

static void walk_shares(struct vt_archive *archive, struct vt_shares *shares)
{
    VT_ARCHIVE_LENGTH(archive, &shares->rows);
    VT_FOR_EACH (share, &shares->rows) {
        vt_archive_text(archive, &share->label);
        VT_ARCHIVE(archive, share->bytes);
    }
}

static void walk_finding(struct vt_archive *archive, struct vt_finding *finding)
{
    vt_archive_text(archive, &finding->kind);
    VT_ARCHIVE(archive, finding->is_warning);
    VT_ARCHIVE(archive, finding->bytes);
    vt_archive_text(archive, &finding->text);
    vt_archive_text(archive, &finding->line);
    walk_shares(archive, &finding->evidence);
    VT_ARCHIVE_LENGTH(archive, &finding->advice);
    VT_FOR_EACH (advice, &finding->advice) {
        vt_archive_text(archive, &advice->text);
        VT_ARCHIVE(archive, advice->saves);
        VT_ARCHIVE(archive, advice->replayed);
        vt_archive_text(archive, &advice->command);
    }
}

static void walk_failure(struct vt_archive *archive, struct vt_failure *failure)
{
    VT_ARCHIVE(archive, failure->time_ns);
    VT_ARCHIVE(archive, failure->step);
    VT_ARCHIVE(archive, failure->count);
    vt_archive_text(archive, &failure->outcome);
    vt_archive_text(archive, &failure->verdict);
    vt_archive_text(archive, &failure->site);
    VT_ARCHIVE(archive, failure->requested);
    VT_ARCHIVE(archive, failure->missing);
    walk_shares(archive, &failure->holders);
}

void vt_walk_findings(struct vt_archive *archive, void *object)
{
    struct vt_findings *findings = object;
    VT_ARCHIVE_LENGTH(archive, &findings->list);
    VT_FOR_EACH (finding, &findings->list)
        walk_finding(archive, finding);
    VT_ARCHIVE_LENGTH(archive, &findings->failures);
    VT_FOR_EACH (failure, &findings->failures)
        walk_failure(archive, failure);
    VT_ARCHIVE(archive, findings->activity.pid);
    VT_ARCHIVE(archive, findings->activity.parent_pid);
    VT_ARCHIVE(archive, findings->activity.device);
    VT_ARCHIVE(archive, findings->activity.start_unix_ns);
    VT_ARCHIVE(archive, findings->activity.end_unix_ns);
    VT_ARCHIVE(archive, findings->activity.calls);
    VT_ARCHIVE(archive, findings->activity.data_bytes);
    VT_ARCHIVE(archive, findings->activity.fixed_bytes);
    vt_archive_text(archive, &findings->activity.line);
}

static void walk_ledger(struct vt_archive *archive, struct vt_ledger *ledger)
{
    VT_ARCHIVE_LENGTH(archive, &ledger->rows);
    VT_FOR_EACH (row, &ledger->rows) {
        VT_ARCHIVE(archive, row->category);
        vt_archive_text(archive, &row->owner);
        vt_archive_text(archive, &row->detail);
        VT_ARCHIVE(archive, row->bytes);
        VT_ARCHIVE(archive, row->measured);
    }
    VT_ARCHIVE(archive, ledger->totals);
    VT_ARCHIVE(archive, ledger->tracked);
    VT_ARCHIVE(archive, ledger->process);
    vt_archive_text(archive, &ledger->method);
    VT_ARCHIVE(archive, ledger->pinned_host);
    VT_ARCHIVE(archive, ledger->managed);
    VT_ARCHIVE(archive, ledger->imported);
}

static void walk_holders(struct vt_archive *archive, struct vt_holders *holders)
{
    VT_ARCHIVE_LENGTH(archive, &holders->rows);
    VT_FOR_EACH (row, &holders->rows) {
        vt_archive_text(archive, &row->name);
        VT_ARCHIVE(archive, row->named);
        vt_archive_text(archive, &row->detail);
        VT_ARCHIVE(archive, row->bytes);
        VT_ARCHIVE(archive, row->count);
        VT_ARCHIVE(archive, row->by_role);
    }
    VT_ARCHIVE(archive, holders->total);
}

static void walk_card(struct vt_archive *archive, struct vt_card *card)
{
    VT_ARCHIVE(archive, card->total);
    VT_ARCHIVE(archive, card->reserved);
    VT_ARCHIVE(archive, card->others);
    VT_ARCHIVE_LENGTH(archive, &card->processes);
    VT_FOR_EACH (process, &card->processes) {
        VT_ARCHIVE(archive, process->pid);
        VT_ARCHIVE(archive, process->bytes);
        vt_archive_text(archive, &process->name);
        vt_archive_text(archive, &process->kind);
    }
}

void vt_walk_moment(struct vt_archive *archive, void *object)
{
    struct vt_report_moment *at = object;
    VT_ARCHIVE(archive, at->time_ns);
    VT_ARCHIVE(archive, at->step);
    VT_ARCHIVE(archive, at->allocated);
    VT_ARCHIVE(archive, at->reserved);
    walk_ledger(archive, &at->ledger);
    VT_ARCHIVE(archive, at->cache_parts);
    VT_ARCHIVE(archive, at->cache_releasable);
    for (int by = 0; by < VT_BY_COUNT; by++)
        walk_holders(archive, &at->holders[by]);
    walk_card(archive, &at->card);
    VT_ARCHIVE(archive, at->card_free);
}

void vt_walk_timeline(struct vt_archive *archive, void *object)
{
    struct vt_timeline *timeline = object;
    VT_ARCHIVE_LENGTH(archive, &timeline->points);
    VT_FOR_EACH (point, &timeline->points)
        VT_ARCHIVE(archive, *point);
    VT_ARCHIVE_LENGTH(archive, &timeline->names);
    VT_FOR_EACH (name, &timeline->names)
        vt_archive_text(archive, name);
    VT_ARCHIVE(archive, timeline->end_ns);
}
