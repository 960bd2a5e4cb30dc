/* What the unit tests share: cmocka, seeded randomness, a few checks and temporary directories. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/error.h"

/* Defines a test that has no fixture. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Like fail_msg, but known not to return. */
_Noreturn void fail_with(const char *format, ...) SL_PRINTF(1, 2);
#define require(condition, ...) ((condition) ? (void)0 : fail_with(__VA_ARGS__))

/* Runs `body` once for each of `count` seeds, from 1. SPANLINE_TEST_SEED and SPANLINE_TEST_COUNT
 * replace the first seed and the count. A test that is listed with SEEDED_TEST prints the seed that
 * failed or crashed. */
void for_each_seed(uint64_t count, void (*body)(void));
int report_failed_seed(void **state);
#define SEEDED_TEST(test) cmocka_unit_test_teardown(test, report_failed_seed)

uint64_t random_word(void);
size_t random_below(size_t limit);
/* Both ends are included. */
int64_t random_between(int64_t least, int64_t most);
bool one_in(size_t odds);
/* About three bits in four are set. */
unsigned mostly_ones(void);
#define RANDOM_ITEM(array) ((array)[random_below(SL_COUNT(array))])
/* Adds valid UTF-8 with no NUL, rich in what needs escaping. */
void add_random_text(sl_buffer *out, size_t most_characters);
/* Replaces, inserts or removes a byte, or cuts the end off. */
void mutate(sl_buffer *bytes);

/* A copy with nothing after it, so that AddressSanitizer sees a read past its end.
 * Owns: the caller. */
char *exact_copy(sl_bytes bytes);
/* With each ' turned into ", so that JSON can be written in C. Owns: the caller. */
char *with_double_quotes(const char *text);

void expect_bytes(sl_bytes actual, const char *expected);
void expect_ok(sl_status status, const sl_error *err);
void expect_fatal(sl_status status, const sl_error *err, const char *part_of_message);

/* A fixture whose state is the path of a new, empty directory. */
int directory_set_up(void **state);
int directory_tear_down(void **state);
#define DIRECTORY_TEST(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, directory_set_up, directory_tear_down)
void write_file(const char *directory, const char *name, sl_bytes contents);
void remove_tree(const char *path);
