/* Which checkpoint each sink goes on from. A checkpoint is told by its low watermark. */
#include "checkpoint/resume.h"
#include "support.h"

#define AUTO_HISTORIES SL_AUTO(sl_resume_sinks_free) sl_resume_sinks

static sl_error err;

/* Each letter of `sinks` is a sink that the connector had then. */
static sl_checkpoint *at(sl_time low_watermark, const char *sinks) {
    sl_checkpoint *checkpoint =
        sl_checkpoint_begin(&(sl_beginning){.start = low_watermark, .has_stream = true});
    checkpoint->header.source = sl_strdup("db/s");
    checkpoint->header.sink_type = sl_strdup("t");
    for (; *sinks != '\0'; sinks++)
        sl_string_list_add(&checkpoint->header.sinks, (sl_bytes){sinks, 1});
    return checkpoint;
}

static sl_sink_checkpoints *add(sl_resume_sinks *resume_sinks, const char *name,
                                sl_checkpoint *stored) {
    sl_sink_checkpoints *sink = SL_PUSH(resume_sinks);
    *sink = (sl_sink_checkpoints){.name = name, .type = "t", .stored = stored};
    return sink;
}

static void expect_choice(sl_resume_sinks *resume_sinks, size_t index, sl_resume_origin origin,
                          sl_time low_watermark) {
    expect_ok(sl_resume_choose(resume_sinks, "db/s", &err), &err);
    assert_int_equal(resume_sinks->items[index].origin, origin);
    assert_int_equal(resume_sinks->items[index].chosen->low_watermark, low_watermark);
}

TEST(with_no_checkpoint_anywhere_it_is_a_first_start) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", NULL);
    add(&resume_sinks, "b", NULL);
    expect_ok(sl_resume_choose(&resume_sinks, "db/s", &err), &err);
    assert_int_equal(sl_resume_low_watermark(&resume_sinks), SL_TIME_MAX);
    sl_resume_begin(&resume_sinks, "db/s", &(sl_beginning){.start = 5, .has_stream = true}, 1);
    assert_int_equal(sl_resume_low_watermark(&resume_sinks), 5);
    assert_true(sl_string_list_has(&resume_sinks.items[0].chosen->header.sinks, "b"));
}

TEST(a_checkpoint_of_another_source_is_refused_wherever_it_is) {
    for (int in_sink = 0; in_sink < 2; in_sink++) {
        AUTO_HISTORIES resume_sinks = {0};
        sl_sink_checkpoints *sink = add(&resume_sinks, "a", NULL);
        *(in_sink ? &sink->restored : &sink->stored) = at(5, "a");
        expect_fatal(sl_resume_check_source(&resume_sinks, "db/other", "it", &err), &err,
                     "is in db/s, but the configuration reads db/other");
    }
}

TEST(a_new_sink_copies_the_slowest_of_those_that_ran_last) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", at(30, "ab"));
    add(&resume_sinks, "b", at(20, "ab"));
    add(&resume_sinks, "o", at(5, "oa"))->type = NULL;
    add(&resume_sinks, "n", NULL);
    expect_choice(&resume_sinks, 3, SL_RESUME_COPIED, 20);
    assert_string_equal(resume_sinks.items[3].donor, "b");
    assert_int_equal(sl_resume_low_watermark(&resume_sinks), 20);
    const sl_string_list *listed = &resume_sinks.items[0].chosen->header.sinks;
    assert_true(sl_string_list_has(listed, "n") && !sl_string_list_has(listed, "o"));
}

TEST(a_renamed_sink_goes_on_from_its_old_names_position) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "n", NULL);
    add(&resume_sinks, "o", at(5, "o"))->type = NULL;
    expect_choice(&resume_sinks, 0, SL_RESUME_COPIED, 5);
}

TEST(a_sink_that_comes_back_goes_on_from_its_own_position) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", at(30, "a"));
    add(&resume_sinks, "b", at(5, "ab"));
    expect_choice(&resume_sinks, 1, SL_RESUME_OWN, 5);
}

TEST(a_listed_sink_without_a_checkpoint_stops_the_connector) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", at(30, "ab"));
    add(&resume_sinks, "b", NULL);
    expect_fatal(sl_resume_choose(&resume_sinks, "db/s", &err), &err, "sink \"b\" has run before");
}

TEST(a_transactional_sink_that_lost_its_checkpoint_stops_the_connector) {
    AUTO_HISTORIES resume_sinks = {0};
    sl_sink_checkpoints *sink = add(&resume_sinks, "a", at(30, "a"));
    sink->transactional = sink->stored->header.kept_by_sink = true;
    expect_fatal(sl_resume_choose(&resume_sinks, "db/s", &err), &err,
                 "no longer has the checkpoint");
}

TEST(a_transactional_sink_resumes_from_an_empty_store) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", NULL)->restored = at(30, "a");
    expect_choice(&resume_sinks, 0, SL_RESUME_OWN, 30);
    assert_true(resume_sinks.items[0].chosen->header.kept_by_sink);
}

TEST(the_sinks_copy_wins_unless_the_store_has_a_later_generation_or_ran_without_it) {
    enum { STORED = 10, RESTORED = 20 };
    static const struct {
        uint64_t generation, commits; /* The sink's copy has 5 of each. */
        bool is_mirror;
        sl_time winner;
    } cases[] = {{5, 4, true, RESTORED},  {5, 6, true, RESTORED}, {5, 5, false, RESTORED},
                 {4, 9, false, RESTORED}, {5, 6, false, STORED},  {6, 0, true, STORED}};
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        AUTO_HISTORIES resume_sinks = {0};
        sl_sink_checkpoints *sink = add(&resume_sinks, "a", at(STORED, "a"));
        sink->transactional = true;
        sink->stored->header.generation = cases[i].generation;
        sink->stored->header.commits = cases[i].commits;
        sink->stored->header.kept_by_sink = cases[i].is_mirror;
        sink->restored = at(RESTORED, "a");
        sink->restored->header.generation = sink->restored->header.commits = 5;
        expect_choice(&resume_sinks, 0, SL_RESUME_OWN, cases[i].winner);
    }
}

TEST(a_higher_generation_replaces_the_other_sinks_checkpoints) {
    AUTO_HISTORIES resume_sinks = {0};
    add(&resume_sinks, "a", at(30, "ab"));
    add(&resume_sinks, "b", at(5, "ab"))->stored->header.generation = 2;
    expect_choice(&resume_sinks, 0, SL_RESUME_COPIED, 5);
    assert_int_equal(resume_sinks.items[0].chosen->header.generation, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_checkpoint_anywhere_it_is_a_first_start),
        cmocka_unit_test(a_checkpoint_of_another_source_is_refused_wherever_it_is),
        cmocka_unit_test(a_new_sink_copies_the_slowest_of_those_that_ran_last),
        cmocka_unit_test(a_renamed_sink_goes_on_from_its_old_names_position),
        cmocka_unit_test(a_sink_that_comes_back_goes_on_from_its_own_position),
        cmocka_unit_test(a_listed_sink_without_a_checkpoint_stops_the_connector),
        cmocka_unit_test(a_transactional_sink_that_lost_its_checkpoint_stops_the_connector),
        cmocka_unit_test(a_transactional_sink_resumes_from_an_empty_store),
        cmocka_unit_test(
            the_sinks_copy_wins_unless_the_store_has_a_later_generation_or_ran_without_it),
        cmocka_unit_test(a_higher_generation_replaces_the_other_sinks_checkpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
