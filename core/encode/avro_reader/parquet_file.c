#include "encode/avro_reader/parquet_file.h"

#include <errno.h>
#include <unistd.h>

#include "base/os/file.h"
#include "parquet/to_avro.h"

enum { COPY_STEP_BYTES = 64 << 10 };

typedef struct parquet_file {
    int fd;
    off_t start; /* Standard input may have been read in part. */
    sl_avro_printer *printer;
    sl_avro_type_tree schema;
} parquet_file;

static sl_status copy_to_temporary_file(FILE *in, sl_bytes taken, int *fd, sl_error *err) {
    const char *directory = sl_temporary_directory(NULL);
    SL_AUTO_FREE char *name = sl_format("a temporary copy in %s (TMPDIR)", directory);
    SL_AUTO_FREE char *step = sl_alloc(COPY_STEP_BYTES);
    SL_TRY(sl_open_temporary_file(directory, fd, err));
    for (; taken.size > 0; taken = (sl_bytes){step, fread(step, 1, COPY_STEP_BYTES, in)})
        SL_TRY(sl_write_all(*fd, taken, name, err));
    return ferror(in) ? sl_fail_errno(err, errno, "read") : SL_OK;
}

static sl_status read_range(void *state, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    const parquet_file *file = state;
    if (lseek(file->fd, file->start + (off_t)offset, SEEK_SET) < 0)
        return sl_fail_errno(err, errno, "seek");
    return sl_read_up_to(file->fd, size, "the file", out, err);
}

static sl_status print_run(void *state, sl_bytes schema, sl_bytes datums, sl_error *err) {
    parquet_file *file = state;
    if (file->schema.root == NULL)
        SL_TRY(sl_avro_type_tree_parse(schema, &file->schema, err));
    return sl_avro_print_run(file->printer, file->schema.root, datums, err);
}

sl_status sl_parquet_file_print(FILE *in, sl_bytes taken, sl_avro_printer *printer, sl_error *err) {
    SL_AUTO(sl_fd_close) int copy = -1;
    parquet_file file = {fileno(in), ftello(in) - (off_t)taken.size, .printer = printer};
    if (file.start < 0) {
        SL_TRY(copy_to_temporary_file(in, taken, &copy, err));
        file = (parquet_file){copy, .printer = printer};
    }
    off_t end = lseek(file.fd, 0, SEEK_END);
    if (end < 0)
        return sl_fail_errno(err, errno, "seek");
    sl_parquet_input input = {(uint64_t)SL_MAX(end - file.start, 0), read_range, &file};
    sl_status status = sl_parquet_to_avro(input, print_run, &file, err);
    sl_avro_type_tree_free(&file.schema);
    return status;
}
