#include "encode/avro_reader/file.h"

#include <errno.h>

#include "encode/avro_reader/container.h"
#include "encode/avro_reader/parquet_file.h"
#include "parquet/reader.h"

static sl_status print_by_content(FILE *in, sl_avro_printer *printer, sl_error *err) {
    char first[4];
    sl_bytes magic = {first, fread(first, 1, sizeof first, in)};
    if (ferror(in))
        return sl_fail_errno(err, errno, "read");
    if (sl_bytes_equal(magic, SL_AVRO_MAGIC))
        return sl_avro_container_print(in, printer, err);
    if (sl_parquet_has_magic(magic))
        return sl_parquet_file_print(in, magic, printer, err);
    return sl_fail(err, SL_FATAL, "not an Avro container file or a Parquet file");
}

sl_status sl_print_record_file(const char *path, FILE *out, sl_error *err) {
    bool piped = strcmp(path, "-") == 0;
    FILE *in = piped ? stdin : fopen(path, "rbe");
    if (in == NULL)
        return sl_fail_errno(err, errno, "open %s", path);
    sl_avro_printer printer = {.out = out};
    sl_status status = print_by_content(in, &printer, err);
    sl_buffer_free(&printer.line);
    if (!piped)
        fclose(in);

    if (printer.output_failed)
        return status;
    if (fflush(out) != 0)
        return sl_fail_errno(err, errno, "write the output");
    return status == SL_OK ? SL_OK : sl_wrap(err, "%s", piped ? "standard input" : path);
}
