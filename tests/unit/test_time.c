/* Timestamps against the C library, sizes, durations and back-off. */
#include <stdio.h>
#include <time.h>

#include "base/backoff.h"
#include "base/text/quantity.h"
#include "base/text/time_input.h"
#include "support.h"

static sl_timestamp parsed(const char *text) {
    sl_timestamp timestamp;
    require(sl_timestamp_parse(sl_text(text), &timestamp), "%s is refused", text);
    return timestamp;
}

static void compare_with_gmtime(time_t seconds, int32_t nanos) {
    struct tm utc;
    char text[96];
    gmtime_r(&seconds, &utc);
    snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d.%09dZ", utc.tm_year + 1900,
             utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, nanos);
    sl_timestamp timestamp = {seconds, nanos};
    assert_string_equal(sl_timestamp_format(timestamp, 9).text, text);
    sl_timestamp back = parsed(sl_timestamp_format(timestamp, SL_TRIMMED).text);
    assert_true(back.seconds == seconds && back.nanos == nanos);
}

TEST(the_turn_of_every_year_and_every_february_match_the_c_library) {
    for (int year = 1; year <= 9999; year++) {
        time_t march = timegm(&(struct tm){.tm_year = year - 1900, .tm_mon = 2, .tm_mday = 1});
        compare_with_gmtime(timegm(&(struct tm){.tm_year = year - 1900, .tm_mday = 1}), 0);
        compare_with_gmtime(march - 1, 999999999);
        compare_with_gmtime(march, 120000);
        compare_with_gmtime(march + 306 * 86400 - 1, 1);
    }
}

static void compare_random_date(void) {
    int year = (int)random_between(2, 9998), month = (int)random_between(1, 12);
    int day = (int)random_between(1, 31), hour = (int)random_below(24);
    int minute = (int)random_below(60), offset = (int)random_between(-1439, 1439);
    char text[96];
    snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:59%c%02d:%02d", year, month, day, hour,
             minute, offset < 0 ? '-' : '+', abs(offset) / 60, abs(offset) % 60);
    struct tm local = {.tm_year = year - 1900,
                       .tm_mon = month - 1,
                       .tm_mday = day,
                       .tm_hour = hour,
                       .tm_min = minute,
                       .tm_sec = 59};
    time_t seconds = timegm(&local) - offset * 60;
    sl_timestamp timestamp;
    bool exists = local.tm_mday == day;
    assert_int_equal(sl_timestamp_parse(sl_text(text), &timestamp), exists);
    assert_true(!exists || timestamp.seconds == seconds);
    compare_with_gmtime(seconds, (int32_t)random_below(SL_SECOND));
}

TEST(random_dates_with_offsets_match_the_c_library) {
    for_each_seed(10000, compare_random_date);
}

TEST(other_spellings_of_an_instant_are_read) {
    const char *const texts[] = {"2020-01-02 03:04:05.5z", "2020-01-02t04:04:05.500+01",
                                 "2020-01-02T01:34:05.500000000-0130"};
    for (size_t i = 0; i < SL_COUNT(texts); i++)
        assert_string_equal(sl_timestamp_format(parsed(texts[i]), SL_TRIMMED).text,
                            "2020-01-02T03:04:05.5Z");
}

TEST(what_is_no_instant_of_the_years_1_to_9999_is_refused) {
    const char *const texts[] = {"",
                                 "2020-01-02",
                                 "2020-01-02T03:04:05",
                                 "2020-01-02T03:04:05.",
                                 "2020-01-02T03:04:05.1",
                                 "2020-01-02T03:04:05.Z",
                                 "2020-01-02T03:04:05.1234567891Z",
                                 "2020-01-02T24:00:00Z",
                                 "2020-01-02T03:04:60Z",
                                 "2020-13-02T03:04:05Z",
                                 "2020-01-00T03:04:05Z",
                                 "1900-02-29T03:04:05Z",
                                 "2020-01-02T03:04:05+24:00",
                                 "2020-01-02T03:04:05Z ",
                                 "0001-01-01T00:00:00+00:01",
                                 "9999-12-31T23:59:59-00:01"};
    for (size_t i = 0; i < SL_COUNT(texts); i++) {
        SL_AUTO_FREE char *copy = exact_copy(sl_text(texts[i]));
        sl_timestamp timestamp;
        require(!sl_timestamp_parse((sl_bytes){copy, strlen(texts[i])}, &timestamp), "took %s",
                texts[i]);
    }
}

TEST(a_commit_time_lies_in_the_years_1970_to_2261) {
    sl_time time;
    assert_false(sl_time_parse(SL_LITERAL("1969-12-31T23:59:59.999999999Z"), &time));
    assert_false(sl_time_parse(SL_LITERAL("2262-01-01T00:00:00Z"), &time));
    assert_true(sl_time_parse(SL_LITERAL("2261-12-31T23:59:59.999999999Z"), &time));
    assert_string_equal(sl_time_format(time).text, "2261-12-31T23:59:59.999999999Z");
    assert_string_equal(sl_time_format(-1).text, "1969-12-31T23:59:59.999999999Z");
}

enum { REFUSED = -1 };

static int64_t quantity(bool (*parse)(sl_bytes, int64_t *), const char *text) {
    int64_t value;
    return parse(sl_text(text), &value) ? value : REFUSED;
}

TEST(a_time_as_people_and_programs_write_it_is_the_same_instant) {
    const char *const spellings[] = {
        "2026-01-02T03:04:00Z",       " 2026-01-02t03:04:00z\r\n", "2026-01-02T03:04Z",
        "2026-01-02 03:04:00 UTC",    "2026-01-02 03:04 gmt",      "2026-01-02 04:04:00 +0100",
        "2026-01-02 03:04:00.000+00", "2026-01-01 21:34-05:30",    "2026-01-02T03:04:00,000+00:00",
    };
    for (size_t i = 0; i < SL_COUNT(spellings); i++) {
        sl_time time;
        sl_error err;
        expect_ok(sl_time_input_read(spellings[i], "", &time, &err), &err);
        assert_string_equal(sl_time_format(time).text, spellings[0]);
    }
}

TEST(an_ambiguous_time_is_refused_with_the_cause) {
    const char *const cases[][2] = {
        {"2026-01-02T03:04:05", "has no zone"},
        {"2026-01-02 03:04", "has no zone"},
        {"2026-01-02 03:04:05 CST", "zone must be"},
        {"2026-01-02 03:04:05 PM", "zone must be"},
        {"2026-01-02 03:04:05 UTC+1", "zone must be"},
        {"2026-01-02", "no time of day"},
        {"2026-02-30T00:00:00Z", "no such date"},
        {"03/04/2026", "either way round"},
        {"3.4.26 10:00:00Z", "either way round"},
        {"1767322800", "seconds or milliseconds"},
        {"1969-12-31T23:59:59Z", "1970 to 2261"},
        {"2026-01-02T03:04:05.1234567891Z", "write \"now\" or a date"},
        {"", "write \"now\" or a date"},
    };
    for (size_t i = 0; i < SL_COUNT(cases); i++) {
        sl_time time;
        sl_error err;
        expect_fatal(sl_time_input_read(cases[i][0], "\"now\" or ", &time, &err), &err,
                     cases[i][1]);
    }
}

TEST(sizes_count_in_thousands_or_with_an_i_in_1024s) {
    assert_int_equal(quantity(sl_size_parse, "4294967297"), 4294967297);
    assert_int_equal(quantity(sl_size_parse, " 64 mb "), 64000000);
    assert_int_equal(quantity(sl_size_parse, "64MiB"), 64 << 20);
    assert_int_equal(quantity(sl_size_parse, "1.5Gi"), 3 << 29);
    const char *const bad[] = {"",     "MiB",        "-1",  "1.",     "1XB",
                               "1M1K", "8388608TiB", "1e3", "2000.5", "1,5MB"};
    for (size_t i = 0; i < SL_COUNT(bad); i++)
        assert_int_equal(quantity(sl_size_parse, bad[i]), REFUSED);
}

TEST(durations_need_a_unit_and_may_have_several) {
    assert_int_equal(quantity(sl_duration_parse, "0"), 0);
    assert_int_equal(quantity(sl_duration_parse, "1.5s"), 1500);
    assert_int_equal(quantity(sl_duration_parse, "5 min"), 300000);
    assert_int_equal(quantity(sl_duration_parse, "1d1h 1m1ms"), 90060001);
    const char *const bad[] = {"", "5", "1h30", "-1s", "1y", "9223372036854775807ms1ms", "0.5ms"};
    for (size_t i = 0; i < SL_COUNT(bad); i++)
        assert_int_equal(quantity(sl_duration_parse, bad[i]), REFUSED);
}

TEST(durations_are_shown_rounded) {
    assert_string_equal(sl_duration_format(350).text, "350ms");
    assert_string_equal(sl_duration_format(4290).text, "4.2s");
    assert_string_equal(sl_duration_format(200000).text, "3m20s");
    assert_string_equal(sl_duration_format(7200000).text, "2h");
    assert_string_equal(sl_duration_format(604799999).text, "6d23h");
}

TEST(delays_double_up_to_the_ceiling_and_are_shortened_by_up_to_half) {
    sl_backoff backoff = {.first_ms = 50, .ceiling_ms = 10000};
    size_t shortened = 0;
    for (int64_t i = 0, full_ms = 50; i < 100; i++, full_ms = SL_MIN(2 * full_ms, 10000)) {
        int64_t delay_ms = sl_backoff_next(&backoff);
        assert_in_range(delay_ms, full_ms / 2, full_ms);
        shortened += delay_ms < full_ms;
    }
    assert_true(shortened > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_turn_of_every_year_and_every_february_match_the_c_library),
        SEEDED_TEST(random_dates_with_offsets_match_the_c_library),
        cmocka_unit_test(other_spellings_of_an_instant_are_read),
        cmocka_unit_test(what_is_no_instant_of_the_years_1_to_9999_is_refused),
        cmocka_unit_test(a_commit_time_lies_in_the_years_1970_to_2261),
        cmocka_unit_test(a_time_as_people_and_programs_write_it_is_the_same_instant),
        cmocka_unit_test(an_ambiguous_time_is_refused_with_the_cause),
        cmocka_unit_test(sizes_count_in_thousands_or_with_an_i_in_1024s),
        cmocka_unit_test(durations_need_a_unit_and_may_have_several),
        cmocka_unit_test(durations_are_shown_rounded),
        cmocka_unit_test(delays_double_up_to_the_ceiling_and_are_shortened_by_up_to_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
