/* The rules of snapshots and backfills and their stored form, one case at a time. */
#include <inttypes.h>

#include "checkpoint/codec.h"
#include "checkpoint/copier.h"
#include "checkpoint/copies_codec.h"
#include "checkpoint/gate.h"
#include "engine/reader/snapshot_filter.h"
#include "support.h"

#define AUTO_CHECKPOINT SL_AUTO(sl_checkpoint_free) sl_checkpoint
#define AUTO_ENTRIES SL_AUTO(sl_entries_free) sl_entries
#define AUTO_EVENTS SL_AUTO(sl_progress_events_free) sl_progress_events
#define AUTO_NAMES SL_AUTO(sl_string_list_free) sl_string_list
#define BYTES(text) {text, sizeof(text) - 1}

static sl_error err;

static const sl_column id_column = {BYTES("Id"), BYTES("{\"code\":\"INT64\"}"),
                                    .type.code = SL_TYPE_INT64, .is_key = true, .key_ordinal = 1};
static const sl_table_info table = {(char *)"T", {.items = &id_column, .count = 1}};

static void set_bound(sl_buffer *bound, int64_t id) {
    SL_AUTO_FREE char *key = sl_format("{\"Id\":\"%" PRId64 "\"}", id);
    SL_AUTO(sl_buffer_free) sl_buffer scratch = {0};
    bound->size = 0;
    assert_true(
        sl_bound_add(bound, &(sl_key_order){.columns = table.columns}, sl_text(key), &scratch));
}

/* Partitions a and b are at 10, and the sink lacks all of table T. */
static sl_checkpoint *copying(sl_copy_kind kind) {
    sl_checkpoint *checkpoint = sl_checkpoint_new();
    checkpoint->header = (sl_checkpoint_header){sl_strdup("db/s"), sl_strdup("file"), .start = 10};
    checkpoint->sink_bit = 1;
    sl_checkpoint_add(checkpoint, "a", 10, &(sl_string_list){0});
    sl_checkpoint_add(checkpoint, "b", 10, &(sl_string_list){0});
    sl_checkpoint_settle(checkpoint);
    checkpoint->copies.snapshot_time = kind == SL_COPY_SNAPSHOT ? 9 : 0;
    sl_copies_begin_whole(&checkpoint->copies, &table, kind, false);
    if (kind != SL_COPY_SNAPSHOT)
        sl_gate_close(checkpoint);
    return checkpoint;
}

/* A chunk has given its rows, of which the last is at `through`. */
static void pass_range(sl_checkpoint *checkpoint, sl_bytes after, sl_bytes through) {
    AUTO_EVENTS events = {0};
    sl_progress_event event = {SL_EVENT_COPIED, sl_progress_events_add_partition(&events, "T"), 10,
                               .copied = {1, .has_row = true}};
    sl_progress_events_set_chunk_start(&events, &event.copied, after);
    sl_progress_events_set_cursor(&events, &event, through);
    *SL_PUSH(&events.all) = event;
    expect_ok(sl_checkpoint_apply(checkpoint, &events, NULL, &err), &err);
}

static void pass_rows(sl_checkpoint *checkpoint, int64_t after, int64_t through) {
    SL_AUTO(sl_key_range_free) sl_key_range range = {0};
    if (after > 0)
        set_bound(&range.after, after);
    set_bound(&range.through, through);
    pass_range(checkpoint, sl_buffer_bytes(&range.after), sl_buffer_bytes(&range.through));
}

/* Taken tables ---------------------------------------------------------------------------------*/

static bool is_y(void *context, const char *name) {
    (void)context;
    return strcmp(name, "Y") == 0;
}

/* Each letter is a table. Only Y is young. */
static void expect_lacking(sl_taken_tables *taken, const char *tables, bool sees_every_table,
                           const char *expected) {
    AUTO_NAMES names = {0};
    AUTO_NAMES lacking = {0};
    for (; *tables != '\0'; tables++)
        sl_string_list_add(&names, (sl_bytes){tables, 1});
    sl_taken_tables_review(taken, (sl_table_review){&names, sees_every_table, .is_young = is_y},
                           &lacking);
    SL_AUTO(sl_buffer_free) sl_buffer found = {0};
    SL_FOR_EACH (name, &lacking)
        sl_buffer_add(&found, sl_text(*name));
    expect_bytes(sl_buffer_bytes(&found), expected);
}

TEST(a_table_is_lacking_unless_the_stream_has_had_its_every_insert) {
    static const struct {
        const char *before, *after, *lacking;
        bool saw_every_table, sees_every_table;
    } cases[] = {
        {"AB", "AB", "", true, true},  {"A", "AY", "", true, true},
        {"A", "ABY", "B", true, true}, /* The sink's settings were widened. */
        {"A", "AY", "Y", false, true}, /* The stream was. */
        {"A", "AY", "Y", true, false}, /* It may not have watched the table from its start. */
        {"AB", "AY", "Y", true, true}, /* B may have been renamed. */
        {"AB", "A", "", false, false},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_taken_tables taken = {0};
        expect_lacking(&taken, cases[i].before, cases[i].saw_every_table, "");
        expect_lacking(&taken, cases[i].after, cases[i].sees_every_table, cases[i].lacking);
        expect_lacking(&taken, cases[i].after, cases[i].sees_every_table, "");
        sl_string_list_free(&taken.names);
    }
}

TEST(a_new_sink_lacks_every_table_and_any_sink_one_that_went_and_came_back) {
    SL_AUTO(sl_copies_free) sl_copies copies = sl_copies_none();
    sl_copies_start_empty(&copies);
    expect_lacking(&copies.taken, "AY", true, "AY");
    sl_taken_tables_forget(&copies.taken, "Y");
    expect_lacking(&copies.taken, "AY", true, "Y");
    expect_lacking(&copies.taken, "Y", true, "");
    expect_lacking(&copies.taken, "AY", true, "A");
}

/* The snapshot filter and the gate -------------------------------------------------------------*/

TEST(a_snapshot_leaves_out_only_the_mods_of_pending_rows) {
    AUTO_CHECKPOINT *checkpoint = copying(SL_COPY_SNAPSHOT);
    pass_rows(checkpoint, 0, 7);
    const sl_table_copy *copy = sl_copies_find_in_snapshot(&checkpoint->copies, "T");
    SL_AUTO(sl_snapshot_filter_free) sl_snapshot_filter filter = {0};
    const sl_mod mods[] = {{.key = BYTES("{\"Id\":\"8\"}")},
                           {.key = BYTES("{\"Id\":\"7\"}")},
                           {.key = BYTES("{\"Other\":\"8\"}")}};
    sl_change_record pending = {.mods = mods, .mod_count = 1},
                     sent = {.mods = mods + 1, .mod_count = 2},
                     mixed = {.mods = mods, .mod_count = 2};
    assert_null(sl_snapshot_filter_apply(&filter, copy, &pending));
    assert_ptr_equal(sl_snapshot_filter_apply(&filter, copy, &sent), &sent);
    /* A mod keeps its place, which is part of its id. */
    const sl_change_record *part = sl_snapshot_filter_apply(&filter, copy, &mixed);
    assert_int_equal(part->mod_count, 2);
    assert_int_equal(part->mods[0].key.size, 0);
    expect_bytes(part->mods[1].key, mods[1].key.data);
}

/* An event that names another partition names c. */
static sl_fate pass_gate(sl_gate *gate, const char *token, sl_progress_event event, sl_fate fate) {
    AUTO_EVENTS events = {0};
    event.partition = sl_progress_events_add_partition(&events, token);
    if (sl_progress_event_names_other(&event))
        event.other = sl_progress_events_add_partition(&events, "c");
    if (event.kind == SL_EVENT_ENDED)
        event.children = sl_alloc(sizeof *event.children);
    *SL_PUSH(&events.all) = event;
    expect_ok(sl_gate_apply(gate, &events, &fate, &err), &err);
    return fate;
}

static sl_progress_event record_at(sl_time time, uint64_t number) {
    return (sl_progress_event){.kind = SL_EVENT_RECORD, .time = time, .identity = {number, 2}};
}

static void raise_gate(sl_gate *gate, sl_checkpoint *checkpoint, sl_time time) {
    checkpoint->copies.gate = time;
    expect_ok(sl_gate_release(gate, &err), &err);
}

TEST(a_partition_that_is_announced_early_is_kept_though_its_announcer_ends_first) {
    AUTO_CHECKPOINT *checkpoint = copying(SL_COPY_BACKFILL);
    sl_gate *gate = sl_gate_new(checkpoint, false);
    pass_gate(gate, "a", (sl_progress_event){SL_EVENT_ANNOUNCED, .time = 20}, SL_FATE_SKIP);
    pass_gate(gate, "a", (sl_progress_event){SL_EVENT_ENDED, .time = 15}, SL_FATE_SKIP);
    raise_gate(gate, checkpoint, 17);
    raise_gate(gate, checkpoint, 20);
    sl_gate_free(gate);
    assert_non_null(sl_checkpoint_find(checkpoint, "c"));
}

/* Otherwise a new sink, which has no ahead entries, would get the first change of a row and not the
 * second. */
TEST(once_the_gate_has_risen_the_position_covers_what_went_ahead_at_its_time) {
    AUTO_CHECKPOINT *checkpoint = copying(SL_COPY_BACKFILL);
    sl_gate *gate = sl_gate_new(checkpoint, false);
    assert_int_equal(pass_gate(gate, "a", record_at(15, 1), SL_FATE_DELIVER), SL_FATE_DELIVER);
    raise_gate(gate, checkpoint, 15);
    assert_int_equal(pass_gate(gate, "a", record_at(15, 2), SL_FATE_DELIVER), SL_FATE_DELIVER);
    sl_gate_free(gate);
    assert_int_equal(sl_checkpoint_find(checkpoint, "a")->position.count, 2);
}

/* The copier -----------------------------------------------------------------------------------*/

enum { PARALLELISM = 8, MANY_ROWS = 100000000 };

static int64_t id_at(const sl_buffer *bound, int64_t otherwise) {
    SL_AUTO_FREE char *key = sl_bytes_dup(sl_bound_key(sl_buffer_bytes(bound)));
    return *key != '\0' ? strtoll(key + strlen("{\"Id\":\""), NULL, 10) : otherwise;
}

/* The table has the ids from 1 to MANY_ROWS. A chunk may stop half way. Gives the rows read. */
static int64_t read_chunk(sl_chunk *chunk, sl_checkpoint *sink) {
    int64_t after = id_at(&chunk->range.after, 0), last = id_at(&chunk->range.through, MANY_ROWS);
    chunk->is_returned = true;
    if (chunk->rows_to_cut > 0) {
        if (after + chunk->rows_to_cut <= last)
            set_bound(&chunk->cut, after + chunk->rows_to_cut);
        return 0;
    }
    SL_AUTO(sl_buffer_free) sl_buffer start = chunk->range.after;
    chunk->range.after = (sl_buffer){0};
    if (last - after > 1 && one_in(4))
        set_bound(&chunk->range.after, last = random_between(after + 1, last - 1));
    else
        sl_buffer_add(&chunk->range.after, sl_buffer_bytes(&chunk->range.through));
    pass_range(sink, sl_buffer_bytes(&start), sl_buffer_bytes(&chunk->range.after));
    return last - after;
}

/* With a heartbeat of a second, and a stream that is always `lag` behind. */
static void backfill_many_rows(sl_time lag) {
    AUTO_CHECKPOINT *sink = copying(SL_COPY_BACKFILL);
    AUTO_CHECKPOINT *read_state = sl_checkpoint_copy(sink);
    sl_copier *copier = sl_copier_new((const sl_checkpoint *[]){sink}, 1,
                                      (sl_copier_limits){PARALLELISM, .heartbeat = SL_SECOND});
    sl_chunk *out[PARALLELISM];
    size_t out_count = 0;
    int64_t rows = 0;
    for (sl_time now = 100 * SL_SECOND; !sl_copier_is_over(copier); now += 20 * SL_MILLISECOND) {
        require(now < 20000 * SL_SECOND, "stalled at %" PRId64 " rows", rows);
        SL_FOR_EACH (partition, &read_state->partitions)
            sl_partition_reach(*partition, now - lag);
        sl_checkpoint_settle(read_state);
        SL_AUTO(sl_copier_orders_free) sl_copier_orders orders = {0};
        sl_copier_step(copier, read_state, now, &orders);
        SL_FOR_EACH (chunk, &orders.chunks) {
            assert_true(out_count < PARALLELISM && (*chunk)->time < now - lag);
            out[out_count++] = *chunk;
        }
        if (out_count > 0) {
            size_t place = random_below(out_count);
            rows += read_chunk(out[place], sink);
            out[place] = out[--out_count];
        }
        assert_in_range(sink->copies.tables.items[0].pending.count, 0, 2 * PARALLELISM);
    }
    sl_copier_free(copier);
    assert_int_equal(rows, MANY_ROWS);
    assert_int_equal(sink->copies.tables.items[0].state, SL_COPY_DONE);
}

TEST(a_hundred_million_rows_are_read_once_each_with_few_ranges_pending) {
    backfill_many_rows(100 * SL_MILLISECOND);
}

TEST(a_backfill_goes_on_though_the_stream_lags_by_many_heartbeats) {
    backfill_many_rows(10 * SL_SECOND);
}

/* The stored form ------------------------------------------------------------------------------*/

#define KEY_OF_T "\x22\x02Id\x2A\x10{\"code\":\"INT64\"}\x32\x01\0"
#define BOUND(digit)                                                                               \
    "\x42\x1D"                                                                                     \
    "1800000000000000" digit "- {\"Id\":\"" digit "\"}"
#define LAST_BOUND "\x42\x01\x7F"

/* A frozen format: checkpoints like this one are on users' disks. */
static const sl_entry golden[] = {
    {BYTES("copies"), BYTES("\x08\x05\x18\x0A\x20\x0A")},
    {BYTES("copies/names"), BYTES("\x0A\x01T\x10\x01\x1A\x01T\x20\x01")},
    {BYTES("copy/T"), BYTES("\x08\x01\x18\x01" KEY_OF_T BOUND("7") LAST_BOUND)},
    {BYTES("partition/ahead:a"),
     BYTES("\x08\x0F\x10\x0F\x1A\x10\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x28\x01")},
};

static sl_checkpoint *golden_checkpoint(void) {
    sl_checkpoint *checkpoint = copying(SL_COPY_BACKFILL);
    checkpoint->copies.request = 5;
    expect_lacking(&checkpoint->copies.taken, "T", true, "");
    pass_rows(checkpoint, 0, 7);
    sl_gate *gate = sl_gate_new(checkpoint, false);
    pass_gate(gate, "a", record_at(15, 1), SL_FATE_DELIVER);
    sl_gate_free(gate);
    return checkpoint;
}

static sl_entries entries_of(sl_checkpoint *checkpoint) {
    sl_entries entries = {0};
    sl_checkpoint_forget_tables(checkpoint);
    sl_checkpoint_encode_all(checkpoint, &entries);
    return entries;
}

static sl_checkpoint *store_and_load(sl_checkpoint *checkpoint) {
    AUTO_ENTRIES entries = entries_of(checkpoint);
    sl_checkpoint *loaded;
    expect_ok(sl_checkpoint_decode(&entries, &loaded, &err), &err);
    return loaded;
}

static void expect_golden(sl_checkpoint *checkpoint) {
    AUTO_ENTRIES entries = entries_of(checkpoint);
    assert_int_equal(entries.all.count, SL_COUNT(golden) + 3); /* The header, a and b. */
    for (size_t i = 0; i < SL_COUNT(golden); i++) {
        const sl_entry *entry = sl_entries_find(&entries, golden[i].key);
        require(entry != NULL && sl_bytes_equal(entry->value, golden[i].value), "%s differs",
                golden[i].key.data);
    }
}

TEST(the_stored_bytes_never_change) {
    AUTO_CHECKPOINT *checkpoint = golden_checkpoint();
    expect_golden(checkpoint);
    AUTO_CHECKPOINT *loaded = store_and_load(checkpoint);
    expect_golden(loaded);
}

/* The header starts with the format and the oldest reader. */
static void expect_format(sl_checkpoint *checkpoint, char format) {
    AUTO_ENTRIES entries = entries_of(checkpoint);
    assert_memory_equal(sl_entries_find(&entries, SL_LITERAL("header"))->value.data,
                        ((char[]){0x08, format, 0x10, format}), 4);
}

TEST(format_3_is_needed_only_while_a_copy_runs_or_a_record_is_ahead) {
    AUTO_CHECKPOINT *snapshot = copying(SL_COPY_SNAPSHOT);
    pass_range(snapshot, SL_BOUND_FIRST, SL_BOUND_LAST);
    expect_format(snapshot, 3);
    snapshot->copies.snapshot_time = 0;
    expect_format(snapshot, 1);

    AUTO_CHECKPOINT *untouched = copying(SL_COPY_BACKFILL);
    expect_format(untouched, 3);
    AUTO_CHECKPOINT *backfill = golden_checkpoint();
    assert_int_equal(sl_copies_cancel(&backfill->copies, false), 1);
    expect_format(backfill, 3);
    sl_partition_reach(sl_checkpoint_find(backfill, "a"), 16);
    sl_partition_reach(sl_checkpoint_find(backfill, "b"), 16);
    expect_format(backfill, 1);
}

TEST(sealed_bounds_show_no_key_and_open_only_with_their_seal) {
    AUTO_CHECKPOINT *checkpoint = golden_checkpoint();
    checkpoint->seal = sl_seal_make("secret");
    AUTO_ENTRIES entries = entries_of(checkpoint);
    sl_bytes stored = sl_entries_find(&entries, SL_LITERAL("copy/T"))->value;
    assert_null(memmem(stored.data, stored.size, "\"7\"", 3));
    assert_null(memmem(stored.data, stored.size, "00007", 5));

    AUTO_CHECKPOINT *refused = store_and_load(checkpoint);
    sl_seal other = sl_seal_make("other");
    assert_false(sl_copies_unseal(&refused->copies, &other));
    AUTO_CHECKPOINT *opened = store_and_load(checkpoint);
    assert_true(opened->unopened_seal_id == checkpoint->seal.id);
    assert_true(sl_copies_unseal(&opened->copies, &checkpoint->seal));
    expect_golden(opened);
}

TEST(a_checkpoint_that_is_still_sealed_is_copied_and_stored_with_every_range) {
    AUTO_CHECKPOINT *checkpoint = golden_checkpoint();
    for (int64_t id = 10; id < 100; id += 10)
        pass_rows(checkpoint, id, id + 5);
    checkpoint->seal = sl_seal_make("secret");
    AUTO_CHECKPOINT *locked = store_and_load(checkpoint);
    AUTO_CHECKPOINT *copy = sl_checkpoint_copy(locked);
    AUTO_CHECKPOINT *loaded = store_and_load(copy);
    assert_true(sl_copies_unseal(&loaded->copies, &checkpoint->seal));
    assert_int_equal(loaded->copies.tables.items[0].pending.count, 10);
}

static void expect_damaged(const sl_entries *entries) {
    sl_checkpoint *checkpoint;
    expect_fatal(sl_checkpoint_decode(entries, &checkpoint, &err), &err, "damaged or incomplete");
}

TEST(a_missing_entry_or_any_flipped_bit_is_refused) {
    AUTO_CHECKPOINT *checkpoint = golden_checkpoint();
    for (size_t i = 0; i < SL_COUNT(golden); i++) {
        AUTO_ENTRIES entries = entries_of(checkpoint);
        uint8_t *value = (uint8_t *)sl_entries_find(&entries, golden[i].key)->value.data;
        for (size_t bit = 0; bit < 8 * golden[i].value.size; bit++) {
            value[bit / 8] ^= (uint8_t)(1 << bit % 8);
            expect_damaged(&entries);
            value[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        sl_entries_put(&entries, golden[i].key, (sl_bytes){0});
        expect_damaged(&entries);
    }
}

TEST(entries_that_break_the_rules_are_refused_though_the_digest_is_right) {
    static const sl_entry unsound[] = {
        {BYTES("copy/U"), BYTES(KEY_OF_T)}, /* Nothing is pending. */
        {BYTES("copy/U"), BYTES("\x10\x01" KEY_OF_T BOUND("7") LAST_BOUND)}, /* Done, but is. */
        {BYTES("copy/U"), BYTES(KEY_OF_T BOUND("7"))},
        {BYTES("copy/U"), BYTES(KEY_OF_T BOUND("7") BOUND("7"))},
        {BYTES("copy/U"), BYTES(KEY_OF_T BOUND("7") BOUND("8") BOUND("1") BOUND("2"))},
        {BYTES("copy/U"), BYTES(KEY_OF_T BOUND("1") BOUND("3") BOUND("2") BOUND("4"))},
        {BYTES("copy/U"), BYTES("\x08\x03" KEY_OF_T BOUND("7") LAST_BOUND)},
        {BYTES("copy/T\0"), BYTES(KEY_OF_T BOUND("7") LAST_BOUND)},
        {BYTES("copies/names"), BYTES("\x0A\x01U\x0A\x01T")},
        {BYTES("copies/names"), BYTES("\x1A\x01T\x1A\x01T")},
        {BYTES("copies"), BYTES("\x20\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F")},
    };
    for (size_t i = 0; i < SL_COUNT(unsound); i++) {
        AUTO_CHECKPOINT *checkpoint = golden_checkpoint();
        AUTO_ENTRIES entries = entries_of(checkpoint);
        AUTO_ENTRIES added = {0};
        sl_entries_put(&added, unsound[i].key, unsound[i].value);
        sl_checkpoint_put_tables(checkpoint, &added);
        sl_entries_put(&entries, unsound[i].key, unsound[i].value);
        sl_checkpoint_encode_header(checkpoint, &entries);
        expect_damaged(&entries);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_lacking_unless_the_stream_has_had_its_every_insert),
        cmocka_unit_test(a_new_sink_lacks_every_table_and_any_sink_one_that_went_and_came_back),
        cmocka_unit_test(a_snapshot_leaves_out_only_the_mods_of_pending_rows),
        cmocka_unit_test(
            a_partition_that_is_announced_early_is_kept_though_its_announcer_ends_first),
        cmocka_unit_test(once_the_gate_has_risen_the_position_covers_what_went_ahead_at_its_time),
        cmocka_unit_test(a_hundred_million_rows_are_read_once_each_with_few_ranges_pending),
        cmocka_unit_test(a_backfill_goes_on_though_the_stream_lags_by_many_heartbeats),
        cmocka_unit_test(the_stored_bytes_never_change),
        cmocka_unit_test(format_3_is_needed_only_while_a_copy_runs_or_a_record_is_ahead),
        cmocka_unit_test(sealed_bounds_show_no_key_and_open_only_with_their_seal),
        cmocka_unit_test(a_checkpoint_that_is_still_sealed_is_copied_and_stored_with_every_range),
        cmocka_unit_test(a_missing_entry_or_any_flipped_bit_is_refused),
        cmocka_unit_test(entries_that_break_the_rules_are_refused_though_the_digest_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
