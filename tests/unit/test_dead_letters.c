/* Dead letters come back whole, whatever their bytes and whoever else writes beside them. */
#include "state/dead_letters.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/headers.h"
#include "support.h"

static const sl_schema value_schema = {.json = {"\"string\"", 8}};
static const sl_schema key_schema = {.json = {"\"bytes\"", 7}};

static void expect_key_back(char *directory, const sl_schema *schema, sl_bytes format_key) {
    sl_record record = {.table = SL_LITERAL("T"),
                        .id = SL_LITERAL("1"),
                        .key = SL_LITERAL("{}"),
                        .value = SL_LITERAL("value"),
                        .schema = &value_schema,
                        .format_key = format_key,
                        .key_schema = schema};
    sl_dead_letter_store box = {.place = directory};
    sl_error err;
    expect_ok(sl_dead_letter_put(&box, &record, SL_ENCODING_AVRO, 0, "no", &err), &err);

    SL_AUTO(sl_dead_letters_free) sl_dead_letters letters = {0};
    expect_ok(sl_dead_letters_list(&box, &letters, &err), &err);
    assert_int_equal(letters.count, 1);
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    SL_AUTO(sl_letter_details_free) sl_letter_details details = {0};
    expect_ok(sl_dead_letter_read(&box, &letters.items[0], &value, &details, &err), &err);
    expect_bytes(sl_buffer_bytes(&value), "value");
    expect_bytes(sl_buffer_bytes(&details.schema), value_schema.json.data);
    expect_bytes(sl_buffer_bytes(&details.key_schema), schema != NULL ? schema->json.data : "");
    assert_true(sl_bytes_equal(sl_buffer_bytes(&details.format_key), format_key));
}

static void a_format_key_may_be_missing_empty_or_binary(void **state) {
    expect_key_back(*state, NULL, (sl_bytes){0});
    expect_key_back(*state, &key_schema, SL_LITERAL(""));
    expect_key_back(*state, &key_schema, SL_LITERAL("\0\n\"\x80\xff"));
}

static void an_event_comes_back_with_its_route_headers_and_place(void **state) {
    SL_AUTO(sl_buffer_free) sl_buffer routing = {0};
    sl_headers_add(&routing, SL_LITERAL("route"), SL_LITERAL("a\0\"é"));
    sl_headers_add(&routing, SL_LITERAL("binary"), SL_LITERAL("\0\xff"));
    sl_headers_add(&routing, SL_LITERAL("empty"), SL_LITERAL(""));
    sl_headers_add(&routing, SL_LITERAL("null"), (sl_bytes){0});
    sl_record record = {.table = SL_LITERAL("T"),
                        .id = SL_LITERAL("time:t:0:0:hash"),
                        .key = SL_LITERAL("{}"),
                        .schema = &value_schema,
                        .key_schema = &key_schema,
                        .headers = sl_buffer_bytes(&routing),
                        .transaction = SL_LITERAL("t"),
                        .transaction_index = 2,
                        .transaction_count = 3};
    sl_headers_next(&record.headers, &(sl_bytes){0}, &record.route);
    sl_dead_letter_store box = {.place = *state};
    sl_error err;
    expect_ok(sl_dead_letter_put(&box, &record, SL_ENCODING_JSON, 0, "no", &err), &err);

    SL_AUTO(sl_dead_letters_free) sl_dead_letters letters = {0};
    expect_ok(sl_dead_letters_list(&box, &letters, &err), &err);
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    SL_AUTO(sl_letter_details_free) sl_letter_details details = {0};
    expect_ok(sl_dead_letter_read(&box, &letters.items[0], &value, &details, &err), &err);
    assert_true(sl_bytes_equal(sl_buffer_bytes(&details.routing), sl_buffer_bytes(&routing)));
    assert_true(details.has_null_key);
    assert_int_equal(details.place.index, 2);
    assert_int_equal(details.place.count, 3);
}

static void a_letter_that_could_not_be_read_back_is_not_kept(void **state) {
    enum { KEY_BYTES = 16 << 20 };
    SL_AUTO_FREE char *key = sl_alloc(KEY_BYTES);
    sl_record record = {.id = SL_LITERAL("1"),
                        .table = SL_LITERAL("T"),
                        .key = SL_LITERAL("{}"),
                        .schema = &value_schema,
                        .format_key = {key, KEY_BYTES},
                        .key_schema = &key_schema};
    sl_dead_letter_store box = {.place = *state};
    sl_error err;
    expect_fatal(sl_dead_letter_put(&box, &record, SL_ENCODING_JSON, 0, "no", &err), &err,
                 "which no letter can hold");
}

static void details_that_are_not_whole_are_damage(void **state) {
    const char *members[] = {"'key_schema':'1'",
                             "'format_key':'00'",
                             "'key_schema':'1','format_key':'0'",
                             "'key_schema':'1','format_key':'0g'",
                             "'route':'a'",
                             "'headers':[]",
                             "'route':'a','headers':[{'name':'n'}]",
                             "'route':'a','headers':[{'name':'n','value':'x'}]",
                             "'id':'a:b:c:d:e','transaction_index':1,'transaction_count':1",
                             "'id':'a:b','transaction_index':0,'transaction_count':1"};
    SL_AUTO_FREE char *path = sl_format("%s/a.letter", (char *)*state);
    for (size_t i = 0; i <= SL_COUNT(members); i++) {
        bool is_whole = i == SL_COUNT(members);
        SL_AUTO_FREE char *header =
            sl_format("{'oldest_reader':1,'schema':'1','value_xxh3':'2d06800538d394c2',%s}\n",
                      is_whole ? "'key_schema':'1','format_key':'0f'" : members[i]);
        SL_AUTO_FREE char *text = with_double_quotes(header);
        write_file(*state, "a.letter", sl_text(text));
        SL_AUTO(sl_buffer_free) sl_buffer value = {0};
        SL_AUTO(sl_letter_details_free) sl_letter_details details = {0};
        sl_error err;
        sl_status status =
            sl_dead_letter_read(&(sl_dead_letter_store){.place = *state},
                                &(sl_dead_letter){.path = path}, &value, &details, &err);
        if (is_whole)
            expect_ok(status, &err);
        else
            expect_fatal(status, &err, "is damaged");
    }
}

static void no_two_sinks_share_a_directory(void **state) {
    (void)state;
    const char *const names[][3] = {{"a/b", "c", "x/a%2Fb/c"},     {"a", "b/c", "x/a/b%2Fc"},
                                    {"a%2Fb", "c", "x/a%252Fb/c"}, {"..", "c", "x/%2E%2E/c"},
                                    {"a.b", "c", "x/a%2Eb/c"},     {"a_b", "c", "x/a_b/c"},
                                    {"A_b", "c", "x/A_b/c"}};
    for (size_t i = 0; i < SL_COUNT(names); i++) {
        SL_AUTO(sl_dead_letter_store_free)
        sl_dead_letter_store box =
            sl_dead_letter_store_make("x", names[i][0], names[i][1], (sl_gcs_access){0});
        assert_string_equal(box.place, names[i][2]);
    }
}

static void put_text(char *directory, const char *text) {
    sl_dead_letter_store store = {.place = directory};
    sl_error err;
    expect_ok(sl_dead_letter_store_put(&store, "a.letter", sl_text(text), SL_LITERAL("!"), &err),
              &err);
}

static char *rival_directory;

/* Takes the place of the C library's, so that a rival can write in the middle of a put. */
int fsync(int fd) {
    struct stat info;
    if (rival_directory != NULL && fstat(fd, &info) == 0 && S_ISREG(info.st_mode)) {
        char *directory = rival_directory;
        rival_directory = NULL;
        put_text(directory, "the rival's");
    }
    return 0;
}

static void two_writers_may_put_one_letter_at_once(void **state) {
    rival_directory = *state;
    put_text(*state, "ours");
    assert_null(rival_directory);

    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    bool exists;
    sl_error err;
    expect_ok(sl_dead_letter_store_read(&(sl_dead_letter_store){.place = *state}, "a.letter", 100,
                                        &contents, &exists, &err),
              &err);
    expect_bytes(sl_buffer_bytes(&contents), "ours!");
}

static void only_abandoned_drafts_are_removed(void **state) {
    const struct {
        const char *name;
        bool is_old, stays;
    } files[] = {{".b.letter.0123456789abcdef.draft", true, false},
                 {".c.letter.0123456789abcdef.draft", false, true},
                 {"notes.draft", true, true},
                 {".profile", true, true}};
    for (size_t i = 0; i < SL_COUNT(files); i++) {
        write_file(*state, files[i].name, SL_LITERAL("{"));
        SL_AUTO_FREE char *path = sl_format("%s/%s", (char *)*state, files[i].name);
        if (files[i].is_old)
            assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[2]){0}, 0), 0);
    }
    expect_key_back(*state, NULL, (sl_bytes){0});
    for (size_t i = 0; i < SL_COUNT(files); i++) {
        SL_AUTO_FREE char *path = sl_format("%s/%s", (char *)*state, files[i].name);
        assert_int_equal(access(path, F_OK) == 0, files[i].stays);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DIRECTORY_TEST(a_format_key_may_be_missing_empty_or_binary),
        DIRECTORY_TEST(an_event_comes_back_with_its_route_headers_and_place),
        DIRECTORY_TEST(a_letter_that_could_not_be_read_back_is_not_kept),
        DIRECTORY_TEST(details_that_are_not_whole_are_damage),
        DIRECTORY_TEST(two_writers_may_put_one_letter_at_once),
        DIRECTORY_TEST(only_abandoned_drafts_are_removed),
        cmocka_unit_test(no_two_sinks_share_a_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
