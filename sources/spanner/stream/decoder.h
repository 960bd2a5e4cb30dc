/* What the three decoders share: the field names, the checks, and memory that is reused from
 * record to record. A record reaches the handler only once all of it has been found sound.
 * Thread: one per decoder. */
#pragma once

#include "base/error.h"
#include "model/change.h"
#include "model/progress_event.h"
#include "spanner/client/result_set.h"
#include "spanner/stream/column_cache.h"

enum {
    SL_MAX_TOKEN_BYTES = 4096, /* Spanner's are about 140. */
    SL_MAX_LABEL_BYTES = 1024, /* A table's name, a transaction's id or tag, and the like. */
    SL_MAX_CHILDREN = 1 << 20,
    SL_DECODER_KEPT_BYTES = 1 << 20, /* A buffer that grew past this is not reused. */
};

/* Arguments are borrowed until return. An error ends the decoding. */
typedef struct sl_stream_handler {
    sl_status (*data)(void *context, const sl_change_record *record, sl_error *err);
    /* If false, a record of the table that cannot be decoded is handed over without its mods.
     * NULL takes every table. */
    bool (*takes_table)(void *context, sl_bytes table);
    void (*heartbeat)(void *context, sl_time time);
    /* May take children out of *children. */
    sl_status (*children)(void *context, sl_time start, sl_children *children, sl_error *err);

    /* In place of `children`, where key ranges are mutable. */
    sl_status (*start)(void *context, sl_time start, const sl_string_list *tokens, sl_error *err);
    sl_status (*event)(void *context, sl_time time, const sl_string_list *sources,
                       const sl_string_list *destinations, sl_error *err);
    sl_status (*end)(void *context, sl_time time, sl_error *err);
} sl_stream_handler;

/* Start with a zeroed one, and set the handler. */
typedef struct sl_decoder {
    const sl_stream_handler *handler;
    void *context;
    sl_shared_buffer *storage; /* Borrowed: what holds the row that is decoded. May be NULL. */
    sl_column_cache columns;
    SL_VECTOR(sl_mod) mods;
    sl_buffer keys, scratch, unescaped;
    /* A record that came as a proto, its mods' JSON, and one mod's values by image and column. */
    sl_buffer message, objects;
    SL_VECTOR(sl_value) cells;
} sl_decoder;

void sl_decoder_free(sl_decoder *decoder);

/* The rest is for the decoders. */

typedef enum sl_data_field {
    SL_DATA_COMMIT_TIMESTAMP,
    SL_DATA_RECORD_SEQUENCE,
    SL_DATA_TRANSACTION_ID,
    SL_DATA_IS_LAST,
    SL_DATA_TABLE_NAME,
    SL_DATA_COLUMN_TYPES,
    SL_DATA_MODS,
    SL_DATA_MOD_TYPE,
    SL_DATA_CAPTURE_TYPE,
    SL_DATA_RECORD_COUNT,
    SL_DATA_PARTITION_COUNT,
    /* Older servers lack these two. */
    SL_DATA_TRANSACTION_TAG,
    SL_DATA_IS_SYSTEM,
    SL_DATA_FIELD_COUNT,
} sl_data_field;

extern const sl_bytes sl_data_field_names[SL_DATA_FIELD_COUNT];

static inline bool sl_data_field_is_flag(size_t field) {
    return field == SL_DATA_IS_LAST || field == SL_DATA_IS_SYSTEM;
}

/* A data change record as it was found, whatever its dialect. */
typedef struct sl_draft {
    /* Each scalar as text: a boolean as true or false. NULL data if it was absent or NULL. */
    sl_bytes fields[SL_DATA_FIELD_COUNT];
    sl_columns columns;
    const char *bad_field; /* One that the decoder found missing or not valid, or NULL. */
} sl_draft;

/* Checks the draft and decoder->mods, whose keys are as they came, and hands the record over. */
SL_MUST_USE sl_status sl_decoder_deliver(sl_decoder *decoder, const sl_draft *draft, sl_error *err);
/* Hands over a record whose members have been read, after setting its mods and identity. It fails
 * if there is a `bad_field`, unless no sink takes the table. */
SL_MUST_USE sl_status sl_decoder_hand_over(sl_decoder *decoder, sl_change_record *record,
                                           const char *bad_field, sl_error *err);

SL_MUST_USE sl_status sl_decoder_time(sl_bytes text, const char *field, sl_time *time,
                                      sl_error *err);
bool sl_decoder_is_token(sl_bytes text);
bool sl_decoder_is_label(sl_bytes text);

/* Fails with "<field> is missing or not valid", and with any limit that the field has. */
sl_status sl_decoder_bad_field(const char *field, sl_error *err);
