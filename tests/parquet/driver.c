/* Lets tests run core/parquet on any schema and rows, from standard input to standard output.
 *
 *   parquet_driver write SCHEMA_FILE CODEC [ROW_GROUP_BYTES PAGE_BYTES DICTIONARY_BYTES]
 *   parquet_driver read
 *
 * The first turns Avro datums into a file, and the second turns that back. CODEC is a number of
 * sl_parquet_codec. */
#include <stdio.h>
#include <unistd.h>

#include "base/os/file.h"
#include "parquet/from_avro.h"
#include "parquet/to_avro.h"

enum { MAX_INPUT_BYTES = INT32_MAX };

static sl_status print(void *state, sl_bytes bytes, sl_error *err) {
    (void)state;
    return sl_write_all(STDOUT_FILENO, bytes, "the output", err);
}

static sl_status print_datums(void *state, sl_bytes schema, sl_bytes datums, sl_error *err) {
    (void)schema;
    return print(state, datums, err);
}

static sl_status read_range(void *file, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    (void)err;
    sl_buffer_add(out, (sl_bytes){((sl_buffer *)file)->data + offset, size});
    return SL_OK;
}

static size_t number(const char *text) {
    return strtoul(text, NULL, 10);
}

static sl_status run(int count, char **words, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer input = {0};
    SL_TRY(sl_read_up_to(STDIN_FILENO, MAX_INPUT_BYTES, "the input", &input, err));
    if (count == 1 && strcmp(words[0], "read") == 0)
        return sl_parquet_to_avro((sl_parquet_input){input.size, read_range, &input}, print_datums,
                                  NULL, err);
    if ((count != 3 && count != 6) || strcmp(words[0], "write") != 0)
        return sl_fail(err, SL_FATAL, "see the top of driver.c for the arguments");

    sl_parquet_limits limits = sl_parquet_default_limits;
    if (count == 6) {
        limits.row_group_bytes = number(words[3]);
        limits.page_bytes = number(words[4]);
        limits.dictionary_bytes = number(words[5]);
    }
    SL_AUTO(sl_buffer_free) sl_buffer schema = {0};
    SL_AUTO(sl_parquet_converter_free) sl_parquet_converter *converter = NULL;
    SL_TRY(sl_read_file(words[1], MAX_INPUT_BYTES, &schema, err));
    SL_TRY(sl_parquet_converter_new_with_limits(sl_buffer_bytes(&schema),
                                                (sl_parquet_codec)number(words[2]), limits,
                                                (sl_parquet_output){print, NULL}, &converter, err));
    SL_TRY(sl_parquet_converter_add(converter, sl_buffer_bytes(&input), err));
    return sl_parquet_converter_finish(converter, err);
}

int main(int argc, char **argv) {
    sl_error err;
    if (run(argc - 1, argv + 1, &err) == SL_OK)
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
