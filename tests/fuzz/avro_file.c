/* The reader behind `spanline cat`. Whatever it prints is lines of valid text. */
#include "encode/avro_reader/file.h"

#include "base/text/utf8.h"
#include "target.h"

enum { MAX_OUTPUT_BYTES = 1 << 20 };

/* A few bytes can stand for any number of records, so the output is made to fill up. */
static ssize_t keep(void *output, const char *data, size_t size) {
    if (((sl_buffer *)output)->size + size > MAX_OUTPUT_BYTES)
        return 0;
    sl_buffer_add(output, (sl_bytes){data, size});
    return (ssize_t)size;
}

void fuzz(sl_bytes input) {
    SL_AUTO(sl_buffer_free) sl_buffer output = {0};
    FILE *out = fopencookie(&output, "w", (cookie_io_functions_t){.write = keep});
    sl_error err;
    if (sl_print_record_file(file_of(input), out, &err) == SL_OK && output.size > 0)
        SL_ASSERT(sl_utf8_valid(sl_buffer_bytes(&output)) && output.data[output.size - 1] == '\n');
    fclose(out);
}
