#include "engine/recovery/sealing.h"

#include "checkpoint/copies_codec.h"
#include "encode/mask.h"

/* That of the first sink that hashes a key column, or none. */
static sl_seal choose_seal(const sl_connector_config *config, const sl_known_tables *known) {
    sl_mask mask;
    SL_FOR_EACH (sink, &config->sinks)
        SL_FOR_EACH (table, &known->all)
            SL_FOR_EACH (column, &(*table)->key)
                if (sl_mask_find(sink->format_config.mask_columns, (*table)->name, *column,
                                 &mask) &&
                    mask.kind == SL_MASK_HASH)
                    return sl_seal_make(sink->format_config.mask_key);
    return (sl_seal){0};
}

static bool open_position(const sl_seal *seal, sl_position *position) {
    sl_position clear = {.time = position->time};
    bool is_sound = sl_seal_add_opened(seal, &clear.cursor, sl_buffer_bytes(&position->cursor));
    for (size_t i = 0; i < position->count; i++)
        sl_position_add(&clear, sl_seal_open_identity(seal, position->passed[i]));
    sl_position_free(position);
    *position = clear;
    return is_sound;
}

static bool open_all(const sl_seal *seal, sl_checkpoint *checkpoint) {
    SL_FOR_EACH (partition, &checkpoint->partitions)
        if (sl_position_is_scan(&(*partition)->position) &&
            !open_position(seal, &(*partition)->position))
            return false;
    return sl_copies_unseal(&checkpoint->copies, seal);
}

sl_status sl_sealing_unlock(sl_checkpoint *checkpoint, const sl_connector_config *config,
                            sl_error *err) {
    if (checkpoint == NULL || checkpoint->unopened_seal_id == 0)
        return SL_OK;
    SL_FOR_EACH (sink, &config->sinks) {
        sl_seal seal = sink->format_config.mask_key != NULL
                           ? sl_seal_make(sink->format_config.mask_key)
                           : (sl_seal){0};
        if (seal.id != checkpoint->unopened_seal_id)
            continue;
        if (!open_all(&seal, checkpoint))
            return sl_fail(err, SL_FATAL,
                           "a sealed key in the checkpoint is damaged; restore it from a "
                           "backup, or give the connector a new name to start anew");
        checkpoint->seal = seal;
        checkpoint->unopened_seal_id = 0;
        break;
    }
    return SL_OK;
}

sl_status sl_sealing_check_unlocked(const sl_checkpoint *checkpoint, sl_error *err) {
    if (checkpoint->unopened_seal_id == 0)
        return SL_OK;
    return sl_fail(err, SL_FATAL,
                   "the stored position holds keys that are sealed with a mask_key which no sink "
                   "has now. Put that mask_key back, or reset the connector's offsets to read "
                   "every row again under the new one");
}

void sl_sealing_apply(sl_checkpoint *checkpoint, const sl_connector_config *config,
                      const sl_known_tables *known) {
    SL_ASSERT(checkpoint->unopened_seal_id == 0);
    sl_seal seal = choose_seal(config, known);
    if (config->source_type->has_keys_in_tokens) {
        sl_map_free(&checkpoint->by_token);
        SL_FOR_EACH (each, &checkpoint->partitions) {
            sl_partition *partition = *each;
            SL_AUTO_FREE char *clear = sl_seal_open_token(&checkpoint->seal, partition->token);
            if (sl_position_is_scan(&partition->position)) {
                free(partition->token);
                partition->token = sl_seal_token(&seal, clear);
            }
            sl_map_add(&checkpoint->by_token, sl_text(partition->token), partition);
        }
    }
    checkpoint->seal = seal;
}
