#include "cli/migrate/safe_start.h"
#include "support.h"

#define ORIGIN (1000 * SL_SECOND)
#define SPLIT (1100 * SL_SECOND)

/* P splits into A and B. */
static sl_status list_partitions(void *context, sl_time time, sl_string_list *tokens,
                                 sl_error *err) {
    (void)context, (void)err;
    for (const char *token = time < SPLIT ? "P" : "AB"; *token != '\0'; token++)
        sl_string_list_add(tokens, (sl_bytes){token, 1});
    return SL_OK;
}

/* The offsets of P, A and B, in seconds after ORIGIN. 0 stands for none. */
static sl_status find(const int seconds[static 3], sl_safe_start_setup setup, sl_safe_start *safe,
                      sl_error *err) {
    json_auto_t *reply = json_pack("{s:[]}", "offsets");
    for (size_t i = 0; i < 3; i++)
        if (seconds[i] > 0)
            json_array_append_new(json_object_get(reply, "offsets"),
                                  json_pack("{s:{s:s#},s:{s:s,s:s}}", "partition", "partitionToken",
                                            &"PAB"[i], 1, "offset", "offset",
                                            sl_time_format(ORIGIN + seconds[i] * SL_SECOND).text,
                                            "startTime", sl_time_format(ORIGIN).text));
    SL_AUTO(sl_debezium_offsets_free) sl_debezium_offsets offsets = {0};
    SL_TRY(sl_debezium_offsets_read(reply, &offsets, err));
    setup.offsets = &offsets;
    return sl_safe_start_find(&setup, safe, err);
}

static const sl_safe_start_setup usual = {.configured_start = SL_TIME_MAX, .list = list_partitions};

static void expect_start(const int seconds[static 3], sl_safe_start_setup setup, int expected) {
    sl_error err;
    sl_safe_start safe = {0};
    expect_ok(find(seconds, setup, &safe, &err), &err);
    assert_int_equal(safe.start, ORIGIN + expected * SL_SECOND);
}

TEST(the_start_is_the_least_offset_of_the_live_partitions) {
    expect_start((int[]){90, 150, 130}, usual, 130);
}

TEST(a_partition_without_an_offset_takes_the_start_back_to_its_parent) {
    expect_start((int[]){90, 150, 0}, usual, 90);
}

TEST(offsets_that_show_nothing_give_the_configured_start_or_a_refusal) {
    sl_error err;
    sl_safe_start safe;
    expect_fatal(find((int[]){0, 150, 0}, usual, &safe, &err), &err, "--start");
    sl_safe_start_setup setup = usual;
    setup.configured_start = ORIGIN - SL_SECOND;
    expect_start((int[]){0, 150, 0}, setup, -1);
    setup.list = NULL;
    expect_start((int[]){90, 150, 130}, setup, -1);
}

TEST(an_offset_past_retention_is_refused) {
    sl_error err;
    sl_safe_start safe;
    sl_safe_start_setup setup = usual;
    setup.earliest = ORIGIN + 140 * SL_SECOND;
    expect_fatal(find((int[]){90, 150, 130}, setup, &safe, &err), &err, "retains only");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_start_is_the_least_offset_of_the_live_partitions),
        cmocka_unit_test(a_partition_without_an_offset_takes_the_start_back_to_its_parent),
        cmocka_unit_test(offsets_that_show_nothing_give_the_configured_start_or_a_refusal),
        cmocka_unit_test(an_offset_past_retention_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
