#include "cli/migrate/safe_start.h"

#define FIRST_STEP (100 * SL_MILLISECOND)

static bool read_time(const json_t *object, const char *member, sl_time *time) {
    const char *text = json_string_value(json_object_get(object, member));
    return text != NULL && sl_time_parse(sl_text(text), time);
}

static bool add_offset(sl_debezium_offsets *offsets, const json_t *entry) {
    const char *token =
        json_string_value(json_object_get(json_object_get(entry, "partition"), "partitionToken"));
    const json_t *offset = json_object_get(entry, "offset");
    if (json_is_null(offset) || (json_is_object(offset) && json_object_size(offset) == 0))
        return true; /* One that was reset. */
    sl_time reached, began;
    if (token == NULL || !read_time(offset, "offset", &reached) ||
        !read_time(offset, "startTime", &began))
        return false;
    json_object_set_new(offsets->by_token, token, json_integer(reached));
    offsets->first_read = SL_MIN(offsets->first_read, SL_MIN(began, reached));
    offsets->newest = SL_MAX(offsets->newest, reached);
    return true;
}

sl_status sl_debezium_offsets_read(const json_t *reply, sl_debezium_offsets *offsets,
                                   sl_error *err) {
    *offsets = (sl_debezium_offsets){.by_token = json_object(), .first_read = SL_TIME_MAX};
    const json_t *entries = json_object_get(reply, "offsets");
    if (!json_is_array(entries))
        return sl_fail(err, SL_FATAL, "the reply has no list of offsets; check --url");
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!add_offset(offsets, json_array_get(entries, i)))
            return sl_fail(err, SL_FATAL,
                           "offset %zu lacks the partitionToken, offset or startTime that "
                           "Debezium's Spanner connector writes; choose a time with --start",
                           i + 1);
    return SL_OK;
}

void sl_debezium_offsets_free(sl_debezium_offsets *offsets) {
    json_decref(offsets->by_token);
}

/* *start is SL_TIME_MAX unless every partition of that time has an offset. */
static sl_status try_time(const sl_safe_start_setup *setup, sl_time time, sl_time *start,
                          sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list tokens = {0};
    SL_TRY(setup->list(setup->context, time, &tokens, err));
    *start = tokens.count > 0 ? time : SL_TIME_MAX;
    SL_FOR_EACH (token, &tokens) {
        const json_t *offset = json_object_get(setup->offsets->by_token, *token);
        if (offset == NULL) {
            *start = SL_TIME_MAX;
            break;
        }
        *start = SL_MIN(*start, json_integer_value(offset));
    }
    return SL_OK;
}

/* Goes back from the newest offset in steps that double, until every partition has an offset. */
static sl_status search(const sl_safe_start_setup *setup, sl_time *start, sl_error *err) {
    sl_time newest = setup->offsets->newest,
            span = newest - SL_MAX(setup->offsets->first_read, setup->earliest);
    *start = SL_TIME_MAX;
    if (setup->list == NULL || span < 0)
        return SL_OK;
    for (sl_time back = 0;; back += SL_MIN(SL_MAX(back, FIRST_STEP), span - back)) {
        SL_TRY(try_time(setup, newest - back, start, err));
        if (*start != SL_TIME_MAX || back == span)
            return SL_OK;
    }
}

static sl_status fail_unknown(const sl_safe_start_setup *setup, sl_error *err) {
    if (setup->list == NULL)
        return sl_fail(err, SL_FATAL,
                       "with mutable key ranges, offsets do not show how far Debezium is; give "
                       "--start a time before which it had published everything");
    return sl_fail(err, SL_FATAL,
                   "at no retained time do all of the stream's partitions have offsets. Let "
                   "Debezium catch up and run for its heartbeat.interval.ms, or give --start a "
                   "time before which it had published everything");
}

sl_status sl_safe_start_find(const sl_safe_start_setup *setup, sl_safe_start *safe, sl_error *err) {
    SL_TRY(search(setup, &safe->start, err));
    safe->repeats_all = safe->start == SL_TIME_MAX;
    if (safe->repeats_all) {
        /* first_read alone will not do, since a partition that is read again forgets where it
         * began. Nor will the setting, which Debezium ignores if it is changed later. */
        safe->start = SL_MIN(setup->configured_start, setup->offsets->first_read);
        return setup->configured_start != SL_TIME_MAX && safe->start >= setup->earliest
                   ? SL_OK
                   : fail_unknown(setup, err);
    }
    if (safe->start < setup->earliest)
        return sl_fail(err, SL_FATAL,
                       "a partition's offset is %s, and the stream retains only the changes from "
                       "%s on. To go on without any between, use --start earliest",
                       sl_time_format(safe->start).text, sl_time_format(setup->earliest).text);
    return SL_OK;
}
