#include "cli/verify/comparison.h"
#include "cli/verify/node.h"
#include "cli/verify/record_reader.h"
#include "support.h"

enum { KEYS = 300, CELLS = 3, MOST_CHANGES = 6 };

/* What a key's changes leave, and how the source then differs from that. */
typedef struct model_row {
    char key[8];
    bool exists, is_expected;
    uint64_t cells[CELLS], expected[CELLS];
    int reported; /* One more than the kind of difference. */
} model_row;

typedef struct model_change {
    sl_hashed_row row;
    uint64_t cells[CELLS];
} model_change;

static sl_status record_difference(void *context, const sl_difference *difference, sl_error *err) {
    (void)err;
    int64_t number;
    assert_true(sl_bytes_to_int64(difference->key, &number));
    model_row *row = (model_row *)context + 2 * number + difference->table;
    assert_int_equal(row->reported, 0);
    row->reported = (int)difference->kind + 1;
    return SL_OK;
}

static void ignore_progress(void *context, int percent) {
    (void)context, (void)percent;
}

static void change_at_random(model_row *row, model_change *change) {
    change->row.kind = !row->exists || one_in(4) ? SL_ROW_WHOLE
                       : one_in(3)               ? SL_ROW_DELETED
                                                 : SL_ROW_PART;
    row->exists = change->row.kind != SL_ROW_DELETED;
    change->row.cell_count = row->exists ? CELLS : 0;
    for (size_t i = 0; i < change->row.cell_count; i++) {
        bool is_written = change->row.kind == SL_ROW_WHOLE || one_in(2);
        if (is_written)
            row->cells[i] = one_in(5) ? SL_HASH_NULL : random_word() | 2;
        change->cells[i] = is_written ? row->cells[i] : SL_HASH_UNKNOWN;
    }
}

static int difference_of(const model_row *row) {
    if (row->exists != row->is_expected)
        return 1 + (row->exists ? SL_EXTRA : SL_MISSING);
    return row->exists && memcmp(row->cells, row->expected, sizeof row->cells) != 0 ? 1 + SL_UNEQUAL
                                                                                    : 0;
}

static void compare_one_history(void) {
    static model_change changes[KEYS * MOST_CHANGES];
    model_row rows[KEYS] = {0};
    size_t count = 0;
    sl_error err;
    SL_AUTO(sl_comparison_free)
    sl_comparison *comparison = sl_comparison_new(one_in(2) ? 1 : 1 << 20);
    for (size_t i = 0; i < KEYS; i++) {
        model_row *row = &rows[i];
        snprintf(row->key, sizeof row->key, "%zu", i / 2); /* Two tables have the same keys. */
        sl_hashed_row named = {.table = i % 2, .key = sl_text(row->key)};
        for (size_t left = random_below(MOST_CHANGES + 1); left > 0; left--) {
            named.time++;
            changes[count].row = named;
            change_at_random(row, &changes[count++]);
        }
        row->is_expected = one_in(30) ? !row->exists : row->exists;
        memcpy(row->expected, row->cells, sizeof row->cells);
        if (one_in(30))
            row->expected[random_below(CELLS)] = random_word() | 2;
        named.cells = row->expected;
        named.cell_count = CELLS;
        if (row->is_expected)
            assert_int_equal(sl_comparison_add(comparison, &named, &err), SL_OK);
    }
    /* Each change comes once, from the last to the first, and amid repeats. */
    for (size_t i = 2 * count; i-- > 0;) {
        model_change *change = &changes[i % 2 ? random_below(count) : i / 2];
        change->row.cells = change->cells;
        assert_int_equal(sl_comparison_add(comparison, &change->row, &err), SL_OK);
    }
    sl_difference_visitor visitor = {rows, record_difference, ignore_progress};
    assert_int_equal(sl_comparison_finish(comparison, &visitor, &err), SL_OK);
    for (size_t i = 0; i < KEYS; i++)
        assert_int_equal(rows[i].reported, difference_of(&rows[i]));
}

TEST(changes_fold_alike_in_any_order_and_however_the_buckets_are_split) {
    for_each_seed(20, compare_one_history);
}

static size_t count_nodes(const sl_node *node) {
    size_t count = 1;
    sl_node_parts parts = sl_node_open(node);
    sl_json_value name;
    for (sl_node part; sl_node_next(&parts, &name, &part);)
        count += count_nodes(&part);
    return count;
}

static void walk_one_damaged_datum(void) {
    static const char schema[] =
        "{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"a\",\"type\":{\"type\":"
        "\"array\",\"items\":[\"null\",\"R\",\"double\"]}},{\"name\":\"m\",\"type\":{\"type\":"
        "\"map\",\"values\":\"long\"}},{\"name\":\"s\",\"type\":\"string\"}]}";
    SL_AUTO(sl_avro_type_tree_free) sl_avro_type_tree tree = {0};
    SL_AUTO(sl_buffer_free) sl_buffer datum = {0};
    sl_error err;
    assert_int_equal(sl_avro_type_tree_parse(sl_text(schema), &tree, &err), SL_OK);
    sl_buffer_add(&datum, SL_LITERAL("\4\0\2\0\0\2x\0\2\2k\6\0\4hi"));
    sl_node whole = sl_node_record(sl_buffer_bytes(&datum), tree.root);
    assert_int_equal(count_nodes(&whole), 10);
    sl_node last;
    assert_true(sl_node_pick(&whole, &SL_LITERAL("s"), 1, &last));
    assert_true(sl_bytes_equal(last.value.text, SL_LITERAL("hi")));

    mutate(&datum);
    mutate(&datum);
    SL_AUTO_FREE char *exact = exact_copy(sl_buffer_bytes(&datum));
    sl_node damaged = sl_node_record((sl_bytes){exact, datum.size}, tree.root);
    assert_true(count_nodes(&damaged) <= datum.size + 1);
}

TEST(a_damaged_datum_is_never_read_past_its_end) {
    for_each_seed(2000, walk_one_damaged_datum);
}

TEST(an_id_starts_with_its_commit_time) {
    assert_int_equal(sl_time_of_id(SL_LITERAL("19700101T000102.000000003Z:x")), 62 * SL_SECOND + 3);
    assert_int_equal(sl_time_of_id(SL_LITERAL("19700101T000102")), 0);
    assert_int_equal(sl_time_of_id((sl_bytes){0}), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SEEDED_TEST(changes_fold_alike_in_any_order_and_however_the_buckets_are_split),
        SEEDED_TEST(a_damaged_datum_is_never_read_past_its_end),
        cmocka_unit_test(an_id_starts_with_its_commit_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
