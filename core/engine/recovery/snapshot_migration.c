#include "engine/recovery/snapshot_migration.h"

static void unread_free(sl_unread_list *unread) {
    SL_FOR_EACH (rows, unread) {
        free(rows->table);
        sl_key_range_free(&rows->range);
    }
    free(unread->items);
}

static sl_children scans_of(const sl_checkpoint *checkpoint) {
    sl_children scans = {0};
    SL_FOR_EACH (each, &checkpoint->partitions)
        if (sl_position_is_scan(&(*each)->position))
            sl_buffer_add(&sl_children_add(&scans, sl_text((*each)->token))->cursor,
                          sl_buffer_bytes(&(*each)->position.cursor));
    return scans;
}

/* If the snapshot's time is past version retention, it is not known where its ranges end. A
 * backfill of the unfinished tables is then safe, since that leaves out no change. */
sl_status sl_snapshot_migration_run(const sl_source_type *type, sl_source *source,
                                    sl_checkpoint *checkpoint, sl_error *err) {
    SL_AUTO(sl_children_free) sl_children scans = scans_of(checkpoint);
    SL_AUTO(unread_free) sl_unread_list unread = {0};
    SL_AUTO(sl_table_survey_free) sl_table_survey survey = {0};
    SL_TRY(type->copies.survey(source, checkpoint->header.start - 1, &survey, err));
    SL_TRY(type->copies.translate_scans(source, &survey, &scans, &unread, err));

    sl_copy_kind kind = survey.is_too_old ? SL_COPY_BACKFILL : SL_COPY_SNAPSHOT;
    if (kind == SL_COPY_BACKFILL) {
        sl_table_survey_free(&survey);
        SL_TRY(type->copies.survey(source, 0, &survey, err));
    } else {
        checkpoint->copies.snapshot_time = checkpoint->header.start - 1;
    }
    SL_FOR_EACH (rows, &unread) {
        const sl_table_info *table = sl_table_list_find(&survey.tables, rows->table);
        if (table == NULL)
            continue;
        sl_table_copy *copy = sl_copies_find(&checkpoint->copies, rows->table);
        if (copy == NULL)
            copy = sl_copies_begin(&checkpoint->copies, table, kind,
                                   type->facts(source)->is_postgresql);
        sl_key_ranges_add(&copy->pending, sl_buffer_bytes(&rows->range.after),
                          sl_buffer_bytes(&rows->range.through));
    }
    sl_checkpoint_drop_scans(checkpoint);
    return SL_OK;
}
