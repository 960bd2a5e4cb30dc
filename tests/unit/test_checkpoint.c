/* Checkpoints, their stored form and the lineage rules, one case at a time. */
#include "base/hash.h"
#include "checkpoint/codec.h"
#include "checkpoint/gate.h"
#include "checkpoint/quiet.h"
#include "checkpoint/scheduler.h"
#include "spanline/checkpoint.pb-c.h"
#include "support.h"

#define AUTO_CHECKPOINT SL_AUTO(sl_checkpoint_free) sl_checkpoint
#define AUTO_ENTRIES SL_AUTO(sl_entries_free) sl_entries

static sl_error err;
static bool was_new;

static sl_status apply(sl_checkpoint *checkpoint, const char *token, sl_progress_event event) {
    SL_AUTO(sl_progress_events_free) sl_progress_events events = {0};
    event.partition = sl_progress_events_add_partition(&events, token);
    *SL_PUSH(&events.all) = event;
    sl_status status = sl_checkpoint_apply(checkpoint, &events, &was_new, &err);
    sl_checkpoint_settle(checkpoint);
    return status;
}

static sl_progress_event record_at(sl_time time, uint64_t number) {
    return (sl_progress_event){.kind = SL_EVENT_RECORD, .time = time, .identity = {number, 2}};
}

/* Each letter is a token. Every child has all the parents. */
static sl_progress_event end_at(sl_time time, const char *children, const char *parents) {
    sl_progress_event event = {
        .kind = SL_EVENT_ENDED, .time = time, .children = sl_alloc(sizeof(sl_children))};
    for (; *children != '\0'; children++) {
        sl_child *child = sl_children_add(event.children, (sl_bytes){children, 1});
        for (const char *parent = parents; *parent != '\0'; parent++)
            sl_string_list_add(&child->parents, (sl_bytes){parent, 1});
    }
    return event;
}

static void pass_event(sl_checkpoint *checkpoint, const char *token, sl_progress_event event) {
    expect_ok(apply(checkpoint, token, event), &err);
}

static void reach(sl_checkpoint *checkpoint, const char *token, sl_time time) {
    pass_event(checkpoint, token, (sl_progress_event){.kind = SL_EVENT_REACHED, .time = time});
}

/* Partitions a and b, both at 10. */
static sl_checkpoint *two_partitions(void) {
    sl_checkpoint *checkpoint =
        sl_checkpoint_begin(&(sl_beginning){.start = 10, .has_stream = true});
    checkpoint->header.source = sl_strdup("db/s");
    checkpoint->header.sink_type = sl_strdup("file");
    sl_string_list_add(&checkpoint->header.sinks, SL_LITERAL("lake"));
    pass_event(checkpoint, SL_ROOT_TOKEN, end_at(10, "ab", ""));
    return checkpoint;
}

static void note_start(void *started, const sl_partition *partition) {
    sl_buffer_add(started, sl_text(partition->token));
}

static sl_scheduler_state expect_starts(sl_checkpoint *read_state, sl_time end, size_t cap,
                                        const char *tokens) {
    SL_AUTO(sl_buffer_free) sl_buffer started = {0};
    sl_scheduler_state state =
        sl_scheduler_advance(read_state, (sl_scheduler_limits){end, cap}, note_start, &started);
    expect_bytes(sl_buffer_bytes(&started), tokens);
    return state;
}

/* Folding and lineage --------------------------------------------------------------------------*/

TEST(records_of_one_time_are_known_by_identity_in_any_order) {
    AUTO_CHECKPOINT *checkpoint = two_partitions();
    for (uint64_t number = 1; number < 400; number += 2)
        pass_event(checkpoint, "a", record_at(12, number));
    for (uint64_t number = 400; number > 0; number--) {
        pass_event(checkpoint, "a", record_at(12, number));
        assert_int_equal(was_new, number % 2 == 0);
    }
    pass_event(checkpoint, "a", record_at(13, 1));
    assert_true(was_new);
}

TEST(a_finished_partition_stays_until_its_end_is_strictly_below_the_low_watermark) {
    AUTO_CHECKPOINT *checkpoint = two_partitions();
    pass_event(checkpoint, "a", end_at(20, "c", "a"));
    reach(checkpoint, "b", 30);
    assert_int_equal(checkpoint->low_watermark, 20);
    assert_non_null(sl_checkpoint_find(checkpoint, "a"));
    reach(checkpoint, "c", 21);
    assert_null(sl_checkpoint_find(checkpoint, "a"));
}

TEST(events_that_contradict_a_checkpoint_are_refused) {
    for (int i = 0; i < 3; i++) {
        AUTO_CHECKPOINT *checkpoint = two_partitions();
        pass_event(checkpoint, "a", end_at(20, "c", "a"));
        reach(checkpoint, "b", 15);
        sl_status status = i == 0   ? apply(checkpoint, "a", record_at(21, 1))
                           : i == 1 ? apply(checkpoint, "unheard", record_at(15, 1))
                                    : apply(checkpoint, "b", end_at(14, "d", "b"));
        expect_fatal(status, &err, "contradicts");
    }
}

static sl_status apply_naming(sl_checkpoint *checkpoint, const char *token,
                              sl_progress_event_kind kind, sl_time time, const char *other) {
    SL_AUTO(sl_progress_events_free) sl_progress_events events = {0};
    *SL_PUSH(&events.all) = (sl_progress_event){.kind = kind, .time = time};
    events.all.items[0].partition = sl_progress_events_add_partition(&events, token);
    events.all.items[0].other = sl_progress_events_add_partition(&events, other);
    return sl_checkpoint_apply(checkpoint, &events, NULL, &err);
}

TEST(an_earlier_start_for_a_known_partition_or_the_end_of_the_last_one_is_refused) {
    AUTO_CHECKPOINT *twice = two_partitions();
    expect_ok(apply_naming(twice, "a", SL_EVENT_ANNOUNCED, 20, "c"), &err);
    expect_fatal(apply_naming(twice, "b", SL_EVENT_ANNOUNCED, 19, "c"), &err, "contradicts");
    AUTO_CHECKPOINT *empty = two_partitions();
    pass_event(empty, "a", end_at(20, "", ""));
    expect_fatal(apply(empty, "b", end_at(20, "", "")), &err, "contradicts");
}

TEST(a_move_in_waits_for_an_unknown_source_while_any_partition_could_announce_it) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    expect_starts(read_state, SL_TIME_MAX, 9, "ab");
    expect_ok(apply_naming(read_state, "a", SL_EVENT_PARKED, 20, "x"), &err);
    reach(read_state, "b", 20);
    expect_starts(read_state, SL_TIME_MAX, 9, "");
    assert_string_equal(
        sl_scheduler_awaited_source(read_state, sl_checkpoint_find(read_state, "a")), "x");
    reach(read_state, "b", 21);
    expect_starts(read_state, SL_TIME_MAX, 9, "a");
}

TEST(a_merged_child_starts_once_and_after_all_its_parents) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    expect_starts(read_state, SL_TIME_MAX, 9, "ab");
    pass_event(read_state, "a", end_at(20, "c", "ab"));
    expect_starts(read_state, SL_TIME_MAX, 9, "");
    assert_string_equal(
        sl_scheduler_awaited_parent(read_state, sl_checkpoint_find(read_state, "c")), "b");
    assert_string_equal(sl_scheduler_slowest(read_state, SL_TIME_MAX)->token, "b");
    pass_event(read_state, "b", end_at(20, "c", "ab"));
    expect_starts(read_state, SL_TIME_MAX, 9, "c");
    expect_starts(read_state, SL_TIME_MAX, 9, "");
}

TEST(a_merged_child_waits_for_a_slow_sinks_parent_though_a_fast_sink_has_passed_it) {
    AUTO_CHECKPOINT *slow = two_partitions();
    pass_event(slow, "a", end_at(20, "c", "ab"));
    AUTO_CHECKPOINT *fast = sl_checkpoint_copy(slow);
    pass_event(fast, "b", end_at(20, "c", "ab"));
    reach(fast, "c", 25);
    AUTO_ENTRIES entries = {0};
    AUTO_CHECKPOINT *restored = NULL;
    sl_checkpoint_encode_all(fast, &entries);
    expect_ok(sl_checkpoint_decode(&entries, &restored, &err), &err);

    AUTO_CHECKPOINT *read_state =
        sl_scheduler_intersect((const sl_checkpoint *[]){restored, slow}, 2);
    expect_starts(read_state, SL_TIME_MAX, 9, "b");
}

TEST(past_the_cap_only_partitions_at_the_low_watermark_start) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    pass_event(read_state, "a", end_at(20, "c", "a"));
    expect_starts(read_state, SL_TIME_MAX, 0, "b");
    reach(read_state, "b", 20);
    expect_starts(read_state, SL_TIME_MAX, 0, "c");
}

static sl_progress_event unconfirmed(sl_progress_event end) {
    end.is_unconfirmed = true;
    return end;
}

TEST(an_unconfirmed_end_starts_children_but_holds_the_low_watermark_and_counts_for_the_cap) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    expect_starts(read_state, SL_TIME_MAX, 9, "ab");
    pass_event(read_state, "a", unconfirmed(end_at(20, "c", "ab")));
    expect_starts(read_state, SL_TIME_MAX, 9, "");
    pass_event(read_state, "b", unconfirmed(end_at(20, "c", "ab")));
    expect_starts(read_state, SL_TIME_MAX, 2, "");
    expect_starts(read_state, SL_TIME_MAX, 9, "c");
    assert_int_equal(read_state->low_watermark, 10);

    pass_event(read_state, "a", end_at(20, "c", "ab"));
    pass_event(read_state, "b", end_at(20, "c", "ab"));
    expect_starts(read_state, SL_TIME_MAX, 9, "");
    assert_int_equal(read_state->low_watermark, 20);
}

TEST(a_parent_that_never_comes_is_reported_as_stuck) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    pass_event(read_state, "a", end_at(20, "c", "abz"));
    pass_event(read_state, "b", end_at(20, "c", "abz"));
    assert_int_equal(expect_starts(read_state, SL_TIME_MAX, 9, ""), SL_SCHEDULER_STUCK);
}

TEST(a_drained_partition_is_complete_at_its_end_and_read_on_for_a_later_one) {
    AUTO_CHECKPOINT *read_state = two_partitions();
    pass_event(read_state, "a", (sl_progress_event){.kind = SL_EVENT_DRAINED, .time = 20});
    pass_event(read_state, "b", (sl_progress_event){.kind = SL_EVENT_DRAINED, .time = 20});
    assert_int_equal(expect_starts(read_state, 20, 9, ""), SL_SCHEDULER_COMPLETE);
    assert_int_equal(expect_starts(read_state, 21, 9, "ab"), SL_SCHEDULER_READING);
}

/* The stored form ------------------------------------------------------------------------------*/

/* A frozen format: checkpoints like this one are on users' disks. */
static const struct {
    sl_bytes key, value;
} golden[] = {
#define BYTES(text) {text, sizeof(text) - 1}
    {BYTES("partition/a"), BYTES("\x08\x0A\x10\x14\x28\x01")},
    {BYTES("partition/b"), BYTES("\x08\x0A\x10\x0F\x1A\x10\x01\x02\0\0\0\0\0\0\x02\0\0\0\0\0\0\0"
                                 "\x30\x01")},
    {BYTES("partition/c"), BYTES("\x08\x14\x10\x14\x22\x01\x61\x22\x01\x62")},
    {BYTES("header"), BYTES("\x08\x01\x10\x01\x1A\x04"
                            "db/s\x20\x01\x28\x07\x32\x04lake\x3A\x04"
                            "file\x40\x0A\x48\x0F\x51"
                            "\xEF\xA1\x8E\xD0\xA4\xFB\xA0\x15"
                            "\x58\x01")},
};

enum { GOLDEN_B = 1, GOLDEN_HEADER = 3 };

static sl_entries golden_entries(void) {
    sl_entries entries = {0};
    for (size_t i = 0; i < SL_COUNT(golden); i++)
        sl_entries_put(&entries, golden[i].key, golden[i].value);
    return entries;
}

static void expect_refused(const sl_entries *entries, const char *part_of_message) {
    sl_checkpoint *checkpoint;
    expect_fatal(sl_checkpoint_decode(entries, &checkpoint, &err), &err, part_of_message);
    assert_null(checkpoint);
}

static void expect_encodes_as_golden(sl_checkpoint *checkpoint) {
    AUTO_ENTRIES entries = {0};
    sl_checkpoint_encode_all(checkpoint, &entries);
    assert_int_equal(entries.all.count, SL_COUNT(golden));
    for (size_t i = 0; i < SL_COUNT(golden); i++) {
        const sl_entry *entry = sl_entries_find(&entries, golden[i].key);
        require(entry != NULL && sl_bytes_equal(entry->value, golden[i].value), "%s differs",
                golden[i].key.data);
    }
}

static void expect_decodes_as_golden(const sl_entries *entries) {
    AUTO_CHECKPOINT *checkpoint = NULL;
    expect_ok(sl_checkpoint_decode(entries, &checkpoint, &err), &err);
    expect_encodes_as_golden(checkpoint);
}

TEST(the_stored_bytes_never_change) {
    AUTO_CHECKPOINT *checkpoint = two_partitions();
    checkpoint->header.commits = 7;
    checkpoint->header.kept_by_sink = true;
    pass_event(checkpoint, "a", end_at(20, "c", "ab"));
    pass_event(checkpoint, "b", record_at(15, 0x201));
    pass_event(checkpoint, "b", (sl_progress_event){.kind = SL_EVENT_DRAINED, .time = 15});
    expect_encodes_as_golden(checkpoint);
    AUTO_ENTRIES entries = golden_entries();
    expect_decodes_as_golden(&entries);
}

TEST(a_commit_holds_only_what_changed) {
    AUTO_ENTRIES stored = golden_entries();
    AUTO_CHECKPOINT *checkpoint = NULL;
    expect_ok(sl_checkpoint_decode(&stored, &checkpoint, &err), &err);
    AUTO_ENTRIES changes = {0};
    sl_checkpoint_encode_changes(checkpoint, &changes);
    assert_int_equal(changes.all.count, 0);
    reach(checkpoint, "b", 16);
    sl_checkpoint_encode_changes(checkpoint, &changes);
    assert_int_equal(changes.all.count, 2);
    assert_non_null(sl_entries_find(&changes, golden[GOLDEN_B].key));
    assert_int_equal(checkpoint->header.commits, 8);
}

TEST(no_entries_or_only_deletions_are_no_checkpoint) {
    AUTO_ENTRIES entries = {0};
    for (int i = 0; i < 2; i++) {
        AUTO_CHECKPOINT *checkpoint = NULL;
        expect_ok(sl_checkpoint_decode(&entries, &checkpoint, &err), &err);
        assert_null(checkpoint);
        sl_entries_put(&entries, golden[GOLDEN_HEADER].key, (sl_bytes){0});
    }
}

TEST(a_missing_cut_or_stray_entry_is_refused) {
    for (size_t i = 0; i < SL_COUNT(golden); i++) {
        AUTO_ENTRIES entries = golden_entries();
        sl_entries_put(&entries, golden[i].key, (sl_bytes){0});
        expect_refused(&entries, "damaged or incomplete");
        sl_entries_put(&entries, golden[i].key, (sl_bytes){golden[i].value.data, 4});
        expect_refused(&entries, "damaged or incomplete");
    }
    AUTO_ENTRIES entries = golden_entries();
    sl_entries_put(&entries, SL_LITERAL("partition/z"), golden[0].value);
    expect_refused(&entries, "damaged or incomplete");
}

TEST(any_flipped_bit_in_a_partition_is_refused) {
    for (size_t i = 0; i < GOLDEN_HEADER; i++) {
        for (size_t bit = 0; bit < 8 * golden[i].value.size; bit++) {
            AUTO_ENTRIES entries = golden_entries();
            ((uint8_t *)entries.all.items[i].value.data)[bit / 8] ^= (uint8_t)(1 << bit % 8);
            expect_refused(&entries, "damaged or incomplete");
        }
    }
}

/* In protobuf, a field that comes again replaces the first. */
static void append_fields(sl_entries *entries, size_t index, sl_bytes fields) {
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    sl_buffer_add(&value, entries->all.items[index].value);
    sl_buffer_add(&value, fields);
    sl_entries_put(entries, golden[index].key, sl_buffer_bytes(&value));
}

TEST(a_checkpoint_that_needs_a_newer_reader_is_refused) {
    AUTO_ENTRIES entries = golden_entries();
    append_fields(&entries, GOLDEN_HEADER, SL_LITERAL("\x08\x06\x10\x05"));
    expect_refused(&entries, "has format 6");
}

TEST(a_newer_versions_fields_and_keys_are_skipped_where_it_allows_that) {
    AUTO_ENTRIES entries = golden_entries();
    sl_bytes field_99 = SL_LITERAL("\x98\x06\x01");
    append_fields(&entries, GOLDEN_B, field_99);
    append_fields(&entries, GOLDEN_HEADER, field_99);
    sl_entries_put(&entries, SL_LITERAL("snapshot/T"), SL_LITERAL("opaque"));

    uint64_t digest = 0;
    SL_FOR_EACH (entry, &entries.all)
        if (entry != &entries.all.items[GOLDEN_HEADER])
            digest +=
                XXH3_64bits_withSeed(entry->value.data, entry->value.size, sl_hash(entry->key)) | 1;
    char version_and_digest[11] = "\x08\x02\x51";
    for (size_t i = 0; i < 8; i++)
        version_and_digest[3 + i] = (char)(digest >> 8 * i);
    append_fields(&entries, GOLDEN_HEADER, (sl_bytes){version_and_digest, 11});
    expect_decodes_as_golden(&entries);
}

/* Quiet partitions -----------------------------------------------------------------------------*/

/* Gives how many partitions the commit puts. */
static size_t commit(sl_checkpoint *checkpoint, sl_entries *stored) {
    AUTO_ENTRIES changes = {0};
    sl_checkpoint_encode_changes(checkpoint, &changes);
    size_t count = 0;
    SL_FOR_EACH (entry, &changes.all) {
        sl_entries_put(stored, entry->key, entry->value);
        count +=
            entry->value.data != NULL && sl_bytes_start_with(entry->key, SL_LITERAL("partition/"));
    }
    return count;
}

/* Partitions a and b, stored as quiet at 11 and 12. */
static sl_checkpoint *two_quiet_partitions(sl_entries *stored) {
    sl_checkpoint *checkpoint = two_partitions();
    checkpoint->least_for_quiet = 2;
    commit(checkpoint, stored);
    reach(checkpoint, "a", 11);
    reach(checkpoint, "b", 12);
    assert_int_equal(commit(checkpoint, stored), 2);
    return checkpoint;
}

static sl_time loaded_time(const sl_entries *stored, const char *token) {
    AUTO_CHECKPOINT *loaded = NULL;
    expect_ok(sl_checkpoint_decode(stored, &loaded, &err), &err);
    return sl_checkpoint_find(loaded, token)->position.time;
}

static uint32_t oldest_reader(const sl_entries *stored) {
    sl_bytes value = sl_entries_find(stored, SL_LITERAL("header"))->value;
    Spanline__Header *header =
        spanline__header__unpack(NULL, value.size, (const uint8_t *)value.data);
    uint32_t oldest = header->oldest_reader;
    spanline__header__free_unpacked(header, NULL);
    return oldest;
}

TEST(heartbeats_of_quiet_partitions_change_only_the_header) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    reach(checkpoint, "a", 21);
    reach(checkpoint, "b", 22);
    assert_int_equal(commit(checkpoint, &stored), 0);
    assert_int_equal(loaded_time(&stored, "a"), 21);
    assert_int_equal(loaded_time(&stored, "b"), 21);

    AUTO_CHECKPOINT *loaded = NULL;
    expect_ok(sl_checkpoint_decode(&stored, &loaded, &err), &err);
    sl_checkpoint_encode_header(loaded, &stored);
    assert_int_equal(loaded_time(&stored, "b"), 21);
}

TEST(a_record_between_heartbeats_is_never_left_uncovered) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    pass_event(checkpoint, "b", record_at(15, 1));
    reach(checkpoint, "b", 22);
    assert_int_equal(commit(checkpoint, &stored), 1);
    assert_int_equal(loaded_time(&stored, "b"), 22);
}

TEST(a_record_that_a_gate_has_held_is_never_left_uncovered) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    sl_gate *gate = sl_gate_new(checkpoint, true);
    SL_AUTO(sl_progress_events_free) sl_progress_events events = {0};
    sl_progress_events_add_partition(&events, "b");
    *SL_PUSH(&events.all) = record_at(15, 1);
    *SL_PUSH(&events.all) = (sl_progress_event){.kind = SL_EVENT_REACHED, .time = 90};
    expect_ok(sl_gate_apply(gate, &events, (sl_fate[]){SL_FATE_HOLD, SL_FATE_SKIP}, &err), &err);
    expect_ok(sl_gate_raise(gate, 20, &err), &err);
    commit(checkpoint, &stored);
    assert_int_equal(loaded_time(&stored, "b"), 21);

    /* It is marked as quiet again, and then left alone. */
    expect_ok(sl_gate_raise(gate, 30, &err), &err);
    assert_int_equal(commit(checkpoint, &stored), 1);
    expect_ok(sl_gate_raise(gate, 40, &err), &err);
    assert_int_equal(commit(checkpoint, &stored), 0);
    sl_gate_free(gate);
}

TEST(the_quiet_time_moves_while_another_partition_holds_the_watermark_and_never_falls) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    pass_event(checkpoint, "a", record_at(13, 1));
    commit(checkpoint, &stored);
    reach(checkpoint, "b", 30);
    assert_int_equal(commit(checkpoint, &stored), 0);
    assert_int_equal(loaded_time(&stored, "b"), 30);
    reach(checkpoint, "a", 14);
    assert_int_equal(commit(checkpoint, &stored), 1);
    assert_int_equal(loaded_time(&stored, "a"), 14);
    assert_int_equal(loaded_time(&stored, "b"), 30);
}

TEST(a_stalled_quiet_partition_keeps_the_others_back_only_so_far) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    reach(checkpoint, "b", 12 + SL_LONGEST_QUIET_LAG);
    assert_int_equal(commit(checkpoint, &stored), 0);
    reach(checkpoint, "b", 13 + SL_LONGEST_QUIET_LAG);
    assert_int_equal(commit(checkpoint, &stored), 1);
    assert_int_equal(loaded_time(&stored, "b"), 13 + SL_LONGEST_QUIET_LAG);
}

TEST(only_a_lone_tasks_quiet_partitions_need_a_reader_of_format_4) {
    AUTO_ENTRIES stored = {0};
    AUTO_CHECKPOINT *checkpoint = two_quiet_partitions(&stored);
    assert_int_equal(oldest_reader(&stored), 4);
    checkpoint->header.tasks = 2;
    sl_checkpoint_encode_header(checkpoint, &stored);
    assert_int_equal(oldest_reader(&stored), 1);

    checkpoint->header.tasks = 1;
    checkpoint->least_for_quiet = 3;
    reach(checkpoint, "b", 22);
    assert_int_equal(commit(checkpoint, &stored), 2);
    assert_int_equal(oldest_reader(&stored), 1);
    assert_int_equal(loaded_time(&stored, "b"), 22);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_of_one_time_are_known_by_identity_in_any_order),
        cmocka_unit_test(
            a_finished_partition_stays_until_its_end_is_strictly_below_the_low_watermark),
        cmocka_unit_test(events_that_contradict_a_checkpoint_are_refused),
        cmocka_unit_test(
            an_earlier_start_for_a_known_partition_or_the_end_of_the_last_one_is_refused),
        cmocka_unit_test(
            a_move_in_waits_for_an_unknown_source_while_any_partition_could_announce_it),
        cmocka_unit_test(a_merged_child_starts_once_and_after_all_its_parents),
        cmocka_unit_test(
            a_merged_child_waits_for_a_slow_sinks_parent_though_a_fast_sink_has_passed_it),
        cmocka_unit_test(past_the_cap_only_partitions_at_the_low_watermark_start),
        cmocka_unit_test(
            an_unconfirmed_end_starts_children_but_holds_the_low_watermark_and_counts_for_the_cap),
        cmocka_unit_test(a_parent_that_never_comes_is_reported_as_stuck),
        cmocka_unit_test(a_drained_partition_is_complete_at_its_end_and_read_on_for_a_later_one),
        cmocka_unit_test(the_stored_bytes_never_change),
        cmocka_unit_test(a_commit_holds_only_what_changed),
        cmocka_unit_test(no_entries_or_only_deletions_are_no_checkpoint),
        cmocka_unit_test(a_missing_cut_or_stray_entry_is_refused),
        cmocka_unit_test(any_flipped_bit_in_a_partition_is_refused),
        cmocka_unit_test(a_checkpoint_that_needs_a_newer_reader_is_refused),
        cmocka_unit_test(a_newer_versions_fields_and_keys_are_skipped_where_it_allows_that),
        cmocka_unit_test(heartbeats_of_quiet_partitions_change_only_the_header),
        cmocka_unit_test(a_record_between_heartbeats_is_never_left_uncovered),
        cmocka_unit_test(a_record_that_a_gate_has_held_is_never_left_uncovered),
        cmocka_unit_test(
            the_quiet_time_moves_while_another_partition_holds_the_watermark_and_never_falls),
        cmocka_unit_test(a_stalled_quiet_partition_keeps_the_others_back_only_so_far),
        cmocka_unit_test(only_a_lone_tasks_quiet_partitions_need_a_reader_of_format_4),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
