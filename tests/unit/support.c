#include "support.h"

#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text/utf8.h"

void fail_with(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    fail();
    abort();
}

/* Seeds ----------------------------------------------------------------------------------------*/

static uint64_t random_state;
static char seed_advice[96]; /* Empty unless a seed is running. */

/* NULL without a sanitizer. NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

static void print_seed(void) {
    if (write(STDERR_FILENO, seed_advice, strlen(seed_advice)) >= 0)
        seed_advice[0] = '\0';
}

static void on_abort(int number) {
    (void)number;
    print_seed();
}

int report_failed_seed(void **state) {
    (void)state;
    print_seed();
    return 0;
}

static uint64_t number_from_environment(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    int64_t number;
    if (text == NULL)
        return fallback;
    require(sl_bytes_to_int64(sl_text(text), &number) && number > 0, "%s must be above 0", name);
    return (uint64_t)number;
}

void for_each_seed(uint64_t count, void (*body)(void)) {
    signal(SIGABRT, on_abort);
    if (__sanitizer_set_death_callback != NULL)
        __sanitizer_set_death_callback(print_seed);
    uint64_t first = number_from_environment("SPANLINE_TEST_SEED", 1);
    count = number_from_environment("SPANLINE_TEST_COUNT", count);
    for (uint64_t seed = first; seed < first + count; seed++) {
        snprintf(seed_advice, sizeof seed_advice,
                 "To repeat: SPANLINE_TEST_SEED=%" PRIu64 " SPANLINE_TEST_COUNT=1\n", seed);
        random_state = seed;
        body();
    }
    seed_advice[0] = '\0';
}

/* SplitMix64. */
uint64_t random_word(void) {
    uint64_t word = random_state += UINT64_C(0x9E3779B97F4A7C15);
    word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    word = (word ^ word >> 27) * UINT64_C(0x94D049BB133111EB);
    return word ^ word >> 31;
}

size_t random_below(size_t limit) {
    SL_ASSERT(limit > 0);
    return random_word() % limit;
}

int64_t random_between(int64_t least, int64_t most) {
    return least + (int64_t)random_below((size_t)(most - least) + 1);
}

bool one_in(size_t odds) {
    return random_below(odds) == 0;
}

unsigned mostly_ones(void) {
    uint64_t half = random_word();
    return (unsigned)(half | random_word());
}

void add_random_text(sl_buffer *out, size_t most_characters) {
    static const uint32_t awkward[] = {'"',  '\\', '/',   '\n',  '\t',   1,      0x1F,    0x7F,
                                       0x80, 0xE9, 0x7FF, 0x800, 0xD7FF, 0xFFFF, 0x10000, 0x10FFFF};
    for (size_t left = random_below(most_characters + 1); left > 0; left--)
        sl_utf8_add(out, one_in(6) ? RANDOM_ITEM(awkward) : (uint32_t)random_between(' ', '~'));
}

void mutate(sl_buffer *bytes) {
    static const char telling[] = "\"\\{}[],:0-.eu \n\x1A\x32\x80\xFF";
    if (bytes->size == 0)
        return;
    size_t at = random_below(bytes->size);
    char byte = (char)(one_in(2) ? RANDOM_ITEM(telling) : (char)random_word());
    if (one_in(8)) {
        bytes->size = at;
    } else if (one_in(4)) {
        memmove(bytes->data + at, bytes->data + at + 1, --bytes->size - at);
    } else if (one_in(3)) {
        sl_buffer_add_char(bytes, 0);
        memmove(bytes->data + at + 1, bytes->data + at, bytes->size - at - 1);
        bytes->data[at] = byte;
    } else {
        bytes->data[at] = byte;
    }
}

/* Text and checks ------------------------------------------------------------------------------*/

char *exact_copy(sl_bytes bytes) {
    return memcpy(sl_alloc(bytes.size), bytes.size > 0 ? bytes.data : "", bytes.size);
}

char *with_double_quotes(const char *text) {
    char *copy = sl_strdup(text);
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return copy;
}

void expect_bytes(sl_bytes actual, const char *expected) {
    require(sl_bytes_equal(actual, sl_text(expected)), "expected %s\nbut got  %.*s", expected,
            SL_SPAN(actual));
}

void expect_ok(sl_status status, const sl_error *err) {
    require(status == SL_OK, "failed: %s", err->message);
}

void expect_fatal(sl_status status, const sl_error *err, const char *part_of_message) {
    require(status == SL_FATAL, "status %d, not a fatal \"%s\"", status, part_of_message);
    require(strstr(err->message, part_of_message) != NULL, "no \"%s\" in: %s", part_of_message,
            err->message);
}

/* Files ----------------------------------------------------------------------------------------*/

int directory_set_up(void **state) {
    const char *parent = getenv("TMPDIR");
    *state = sl_format("%s/spanline-test-XXXXXX", parent != NULL ? parent : "/tmp");
    return mkdtemp(*state) == NULL;
}

int directory_tear_down(void **state) {
    remove_tree(*state);
    free(*state);
    return 0;
}

void write_file(const char *directory, const char *name, sl_bytes contents) {
    SL_AUTO_FREE char *path = sl_format("%s/%s", directory, name);
    FILE *file = fopen(path, "we");
    require(file != NULL, "cannot create %s", path);
    assert_int_equal(fwrite(contents.data, 1, contents.size, file), contents.size);
    assert_int_equal(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void remove_tree(const char *path) {
    assert_int_equal(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}
