#include "fake_host.h"

#include <avro.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/text/timestamp.h"
#include "base/varint.h"
#include "parquet/to_avro.h"

#define SCHEMA_JSON(name)                                                                          \
    "{\"type\":\"record\",\"name\":\"" name "\",\"doc\":\"kept\",\"fields\":["                     \
    "{\"name\":\"n\",\"type\":\"long\"},{\"name\":\"pad\",\"type\":\"string\"}]}"
#define SCHEMA(name, print)                                                                        \
    {sizeof(sl_schema), {name, 1}, {SCHEMA_JSON(name), sizeof SCHEMA_JSON(name) - 1}, print, NULL}

const sl_schema fake_schema = SCHEMA("A", 1), fake_other_schema = SCHEMA("B", 2);

/* The host's table -----------------------------------------------------------------------------*/

struct sl_batch {
    const sl_record *records;
    size_t count;
};

static size_t batch_count(const sl_batch *batch) {
    return batch->count;
}

static void batch_record(const sl_batch *batch, size_t index, sl_record *record, size_t size) {
    assert_int_equal(size, sizeof *record);
    *record = batch->records[index];
}

static void drop_log(sl_context *context, sl_log_level level, const char *format, ...) {
    (void)context, (void)level, (void)format;
}

static sl_status refuse(sl_context *context, const sl_record *record, size_t size,
                        const char *reason, sl_error *err) {
    (void)record, (void)size, (void)reason, (void)err;
    context->refused_count++;
    return SL_OK;
}

static void request_flush(sl_context *context) {
    context->flush_requested = true;
}

static bool interrupted(sl_context *context) {
    while (context->is_holding)
        usleep(1000);
    return context->interrupted;
}

static const sl_sink_plugin *load_plugin(void) {
    static const sl_host table = {.size = sizeof table,
                                  .abi_major = SL_SINK_ABI_MAJOR,
                                  .batch_count = batch_count,
                                  .batch_record = batch_record,
                                  .fail = sl_error_set,
                                  .log = drop_log,
                                  .refuse = refuse,
                                  .request_flush = request_flush,
                                  .interrupted = interrupted};
    void *library = dlopen(FILE_SINK_PATH, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        fail_msg("%s", dlerror());
    const sl_sink_plugin *(*entry)(const sl_host *) = dlsym(library, "sl_sink_entry");
    SL_ASSERT(entry != NULL);
    return entry(&table);
}

/* Set-up ---------------------------------------------------------------------------------------*/

static const sl_option *find_option(const fake_host *host, const char *name) {
    const sl_option *option = host->plugin->options;
    while (strcmp(option->name, name) != 0)
        SL_ASSERT(++option < host->plugin->options + host->plugin->option_count);
    return option;
}

static void set_option(fake_host *host, const char *name, const void *value, size_t size) {
    memcpy((char *)host->config + find_option(host, name)->offset, value, size);
}

void fake_set_number(fake_host *host, const char *option, int64_t value) {
    set_option(host, option, &value, sizeof value);
}

void fake_set_choice(fake_host *host, const char *option, const char *choice) {
    const char *const *choices = find_option(host, option)->choices;
    int32_t index = 0;
    while (strcmp(choices[index], choice) != 0)
        SL_ASSERT(choices[++index] != NULL);
    set_option(host, option, &index, sizeof index);
}

int fake_host_set_up(void **state) {
    fake_host *host = *state = sl_alloc(sizeof *host);
    const char *temporary = getenv("TMPDIR");
    host->home = sl_format("%s/file-sink-XXXXXX", temporary != NULL ? temporary : "/tmp");
    assert_non_null(mkdtemp(host->home));
    host->path = sl_format("%s/out", host->home);
    host->plugin = load_plugin();
    host->config = sl_alloc(host->plugin->config_size);
    host->schema = &fake_schema;
    host->pad_bytes = 20;
    host->setup = (sl_setup){.size = sizeof host->setup,
                             .context = host,
                             .config = host->config,
                             .worker = "worker",
                             .connector = "bank",
                             .sink = "lake"};
    set_option(host, "path", &host->path, sizeof host->path);
    set_option(host, "codec", &(int32_t){-1}, sizeof(int32_t));
    fake_set_number(host, "roll_size", 128 << 20);
    fake_set_number(host, "roll_interval", 300000);
    fake_set_number(host, "max_open_files", 128);
    return 0;
}

int fake_host_tear_down(void **state) {
    fake_host *host = *state;
    host->is_holding = false;
    fake_close(host);
    remove_tree(host->home);
    sl_buffer_free(&host->note);
    sl_buffer_free(&host->flushed);
    sl_string_list_free(&host->tables);
    free(host->config);
    free(host->path);
    free(host->home);
    free(host);
    return 0;
}

fake_host *fake_peer_new(const fake_host *first, uint32_t task) {
    void *state;
    fake_host_set_up(&state);
    fake_host *peer = state;
    memcpy(peer->config, first->config, first->plugin->config_size);
    peer->setup.is_clustered = true;
    peer->setup.task = task;
    peer->setup.task_count = first->setup.task_count;
    return peer;
}

void fake_peer_free(fake_host **peer) {
    fake_host_tear_down(&(void *){*peer});
}

/* Calls ----------------------------------------------------------------------------------------*/

sl_status fake_check(fake_host *host) {
    sl_setup setup = host->setup;
    setup.epoch = host->epoch + 1;
    setup.note = sl_buffer_bytes(&host->note);
    return host->plugin->check(&setup, &host->err);
}

sl_status fake_open(fake_host *host) {
    assert_null(host->sink);
    host->setup.epoch = ++host->epoch;
    host->setup.note = sl_buffer_bytes(&host->note);
    return host->plugin->open(&host->setup, &host->sink, &host->err);
}

static uint32_t index_of_table(fake_host *host, const char *table) {
    uint32_t index = 0;
    while (index < host->tables.count && strcmp(host->tables.items[index], table) != 0)
        index++;
    if (index == host->tables.count)
        sl_string_list_add(&host->tables, sl_text(table));
    return index;
}

static void add_long(sl_buffer *out, int64_t value) {
    char *start = sl_buffer_reserve(out, SL_VARINT_MAX_BYTES);
    out->size += (size_t)(sl_varint_put(start, sl_zigzag(value)) - start);
}

static sl_bytes encode(const fake_host *host, int64_t number) {
    bool json = host->setup.encoding == SL_ENCODING_JSON;
    sl_buffer out = {0};
    if (json) {
        sl_buffer_printf(&out, "{\"n\":%lld,\"pad\":\"", (long long)number);
    } else {
        add_long(&out, number);
        add_long(&out, (int64_t)host->pad_bytes);
    }
    memset(sl_buffer_reserve(&out, host->pad_bytes + 2), 'x', host->pad_bytes);
    if (host->is_pad_random)
        arc4random_buf(out.data + out.size, host->pad_bytes);
    out.size += host->pad_bytes;
    if (json)
        sl_buffer_add(&out, SL_LITERAL("\"}"));
    return sl_buffer_bytes(&out);
}

sl_status fake_write(fake_host *host, const char *table, int64_t first, int64_t count) {
    uint32_t index = index_of_table(host, table);
    SL_AUTO_FREE sl_record *records = sl_alloc((size_t)count * sizeof *records);
    for (int64_t i = 0; i < count; i++)
        records[i] = (sl_record){.table = sl_text(host->tables.items[index]),
                                 .table_index = index,
                                 .commit_micros = host->commit_micros,
                                 .value = encode(host, first + i),
                                 .schema = host->schema};
    sl_status status =
        host->plugin->write(host->sink, &(sl_batch){records, (size_t)count}, &host->err);
    for (int64_t i = 0; i < count; i++)
        free((void *)records[i].value.data);
    return status;
}

sl_status fake_write_record(fake_host *host, const sl_record *record) {
    return host->plugin->write(host->sink, &(sl_batch){record, 1}, &host->err);
}

sl_status fake_flush(fake_host *host, bool last) {
    sl_commit commit = {.size = sizeof commit,
                        .last = last,
                        .complete_micros = host->complete_micros,
                        .watermark_micros = host->watermark_micros};
    SL_TRY(host->plugin->flush(host->sink, &commit, &host->err));
    assert_true(commit.note.size > 0);
    host->flushed.size = 0;
    sl_buffer_add(&host->flushed, commit.note);
    return SL_OK;
}

void fake_save(fake_host *host) {
    host->note.size = 0;
    sl_buffer_add(&host->note, sl_buffer_bytes(&host->flushed));
}

sl_status fake_publish(fake_host *host) {
    return host->plugin->publish(host->sink, &host->err);
}

void fake_close(fake_host *host) {
    if (host->sink != NULL)
        host->plugin->close(host->sink);
    host->sink = NULL;
}

static void commit(fake_host *host, bool last) {
    expect_ok(fake_flush(host, last), &host->err);
    fake_save(host);
    expect_ok(fake_publish(host), &host->err);
}

void fake_commit(fake_host *host) {
    commit(host, false);
}

void fake_start(fake_host *host) {
    expect_ok(fake_open(host), &host->err);
    commit(host, false);
}

void fake_stop(fake_host *host) {
    commit(host, true);
    fake_close(host);
}

/* Output ---------------------------------------------------------------------------------------*/

sl_string_list fake_files(const fake_host *host, const char *pattern) {
    SL_AUTO_FREE char *full = sl_format("%s/%s", host->path, pattern);
    sl_string_list files = {0};
    glob_t found;
    if (glob(full, 0, NULL, &found) != 0)
        return files;
    for (size_t i = 0; i < found.gl_pathc; i++)
        sl_string_list_add(&files, sl_text(found.gl_pathv[i]));
    globfree(&found);
    return files;
}

size_t fake_count_files(const fake_host *host, const char *pattern) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    return files.count;
}

size_t fake_count_dot_files(const fake_host *host) {
    return fake_count_files(host, "[!_]*/.[!.]*");
}

static void read_avro(const char *path, number_list *numbers) {
    avro_file_reader_t reader;
    if (avro_file_reader(path, &reader) != 0)
        fail_msg("%s: %s", path, avro_strerror());
    avro_schema_t schema = avro_file_reader_get_writer_schema(reader);
    avro_value_iface_t *class = avro_generic_class_from_schema(schema);
    avro_value_t record, field;
    assert_int_equal(avro_generic_value_new(class, &record), 0);
    int result;
    while ((result = avro_file_reader_read_value(reader, &record)) == 0) {
        result = avro_value_get_by_name(&record, "n", &field, NULL);
        SL_ASSERT(result == 0);
        assert_int_equal(avro_value_get_long(&field, SL_PUSH(numbers)), 0);
    }
    if (result != EOF)
        fail_msg("%s: %s", path, avro_strerror());
    avro_value_decref(&record);
    avro_value_iface_decref(class);
    avro_schema_decref(schema);
    avro_file_reader_close(reader);
}

static void read_json(const char *path, number_list *numbers) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error err;
    assert_int_equal(sl_read_file(path, SIZE_MAX / 2, &contents, &err), SL_OK);
    sl_bytes rest = sl_buffer_bytes(&contents), line;
    while (rest.size > 0 && sl_bytes_split(&rest, '\n', &line)) {
        assert_non_null(rest.data); /* The last line has its end too. */
        assert_true(sl_bytes_start_with(line, SL_LITERAL("{\"n\":")));
        assert_ptr_equal(memchr(line.data, '}', line.size), line.data + line.size - 1);
        *SL_PUSH(numbers) = strtoll(line.data + strlen("{\"n\":"), NULL, 10);
    }
}

static sl_status read_range(void *contents, uint64_t offset, size_t size, sl_buffer *out,
                            sl_error *err) {
    (void)err;
    sl_buffer_add(out, (sl_bytes){((sl_buffer *)contents)->data + offset, size});
    return SL_OK;
}

static sl_status take_numbers(void *state, sl_bytes schema, sl_bytes datums, sl_error *err) {
    (void)schema, (void)err;
    number_list *numbers = state;
    for (uint64_t number = 0, pad_size = 0; datums.size > 0;) {
        SL_ASSERT(sl_varint_take(&datums, &number) && sl_varint_take(&datums, &pad_size));
        *SL_PUSH(numbers) = sl_unzigzag(number);
        datums = sl_bytes_after(datums, (size_t)sl_unzigzag(pad_size));
    }
    return SL_OK;
}

static void read_parquet(const char *path, number_list *numbers) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error err;
    expect_ok(sl_read_file(path, SIZE_MAX / 2, &contents, &err), &err);
    sl_parquet_input input = {contents.size, read_range, &contents};
    expect_ok(sl_parquet_to_avro(input, take_numbers, numbers, &err), &err);
}

void fake_read_numbers(const char *path, number_list *numbers) {
    size_t count_before = numbers->count;
    if (strcmp(strrchr(path, '.'), ".jsonl") == 0)
        read_json(path, numbers);
    else if (strcmp(strrchr(path, '.'), ".parquet") == 0)
        read_parquet(path, numbers);
    else
        read_avro(path, numbers);
    assert_true(numbers->count > count_before);
}

void fake_expect_records(const fake_host *host, const char *pattern, int64_t count) {
    SL_AUTO(sl_string_list_free) sl_string_list files = fake_files(host, pattern);
    number_list numbers = {0};
    for (size_t i = 0; i < files.count; i++)
        fake_read_numbers(files.items[i], &numbers);
    assert_int_equal(numbers.count, count);
    for (size_t i = 0; i < numbers.count; i++)
        assert_int_equal(numbers.items[i], i);
    free(numbers.items);
}

int64_t fake_watermark(const fake_host *host) {
    SL_AUTO(sl_string_list_free)
    sl_string_list files = fake_files(host, "_watermarks/bank.lake.json");
    if (files.count == 0)
        return -1;
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    sl_error err;
    expect_ok(sl_read_file(files.items[0], 100, &contents, &err), &err);
    char text[32] = "";
    sl_time time;
    assert_int_equal(sscanf(sl_buffer_text(&contents), "{\"watermark\": \"%31[^\"]\"}", text), 1);
    assert_true(sl_time_parse(sl_text(text), &time));
    return time / SL_MICROSECOND;
}

void fake_expect_error(const fake_host *host, sl_status status, sl_status expected,
                       const char *part_of_message) {
    assert_int_equal(status, expected);
    if (strstr(host->err.message, part_of_message) == NULL)
        fail_msg("\"%s\" lacks \"%s\"", host->err.message, part_of_message);
}
