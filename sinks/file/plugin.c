/* The file sink as the host sees it: options and callbacks. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/options/bucket_url.h"
#include "base/options/policy.h"
#include "bucket.h"
#include "conversion.h"
#include "disk.h"
#include "owner.h"
#include "read_back.h"
#include "writer.h"

/* In a bucket, each commit costs a request for every table that has changed. At this pace a file of
 * the default roll_interval is composed in one step. */
enum { BUCKET_COMMIT_INTERVAL_MS = 10000 };
/* A bucket lets an object be replaced about once a second. */
enum { WATERMARK_INTERVAL_MS = 1000 };

typedef struct file_config {
    const char *path, *endpoint, *ca_file, *credentials;
    int32_t partition_by, codec;
    int64_t roll_size_bytes, roll_interval_ms, max_open_files;
} file_config;

static const sl_option options[] = {
    {.name = "path",
     .type = SL_OPTION_PATH,
     .flags = SL_OPTION_REQUIRED | SL_OPTION_OR_BUCKET,
     .offset = offsetof(file_config, path),
     .help = "The directory, or gs://bucket/prefix, that gets a folder of files for each table. A "
             "directory is created if missing."},
    {.name = "partition_by",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(file_config, partition_by),
     .fallback = "none",
     .choices = partitioning_names,
     .help =
         "Put files in Hive-style folders by commit time in UTC, and write _SUCCESS in each once "
         "it is complete."},
    /* No fallback, so that a codec which the user chose can be told from the default. */
    {.name = "codec",
     .type = SL_OPTION_CHOICE,
     .offset = offsetof(file_config, codec),
     .choices = sl_avro_codec_names,
     .help = "How Avro and Parquet files are compressed; snappy unless set. Parquet has no "
             "deflate. JSON files are not compressed."},
    {.name = "roll_size",
     .type = SL_OPTION_BYTES,
     .offset = offsetof(file_config, roll_size_bytes),
     .fallback = "128MiB",
     .min = "1KiB",
     .help = "Finish a file once it has this size on disk. For Parquet, that is the size of the "
             "staged Avro."},
    {.name = "roll_interval",
     .type = SL_OPTION_DURATION,
     .offset = offsetof(file_config, roll_interval_ms),
     .fallback = "5m",
     .min = "1ms",
     .help = "Finish a file at the first commit this long after its first record."},
    {.name = "max_open_files",
     .type = SL_OPTION_INTEGER,
     .offset = offsetof(file_config, max_open_files),
     .fallback = "128",
     .min = "1",
     .max = "65536",
     .help = "The most file descriptors to keep. With more busy tables, files take turns."},
    {.name = "credentials",
     .type = SL_OPTION_PATH,
     .offset = offsetof(file_config, credentials),
     .help = "For a bucket: a Google credentials file. By default, Application Default "
             "Credentials."},
    {.name = "endpoint",
     .flags = SL_OPTION_ADDRESS | SL_OPTION_GOOGLE_ENDPOINT,
     .offset = offsetof(file_config, endpoint),
     .help = "For a bucket: host:port, reached over TLS. By default storage.googleapis.com. "
             "STORAGE_EMULATOR_HOST takes its place, without credentials."},
    {.name = "ca_file",
     .type = SL_OPTION_PATH,
     .offset = offsetof(file_config, ca_file),
     .help = "For a bucket: PEM certificates to trust in place of the system's."},
};

struct sl_sink {
    char *root, *prefix;
    const char *worker;
    bool is_on_disk;
    writer_context context;
    file_note recovered;
    bool recovering; /* Until the first publish. */
    task_reports *reports;
    file_writer *writer;
};

/* Atomic, since the host may ask for the entry again while sinks run. */
static const sl_host *_Atomic the_host;

static file_storage *storage_for(const sl_setup *setup, const sl_sink *sink) {
    const file_config *config = setup->config;
    if (!sl_is_bucket_url(config->path))
        return disk_new(sink->root, sink->prefix, (size_t)config->max_open_files);
    return bucket_new((bucket_setup){.host = atomic_load(&the_host),
                                     .context = setup->context,
                                     .root = sink->root,
                                     .prefix = sink->prefix,
                                     .endpoint = config->endpoint,
                                     .ca_file = config->ca_file,
                                     .credentials = config->credentials});
}

static char *root_for(const sl_setup *setup) {
    const file_config *config = setup->config;
    sl_bytes path = sl_without_final_slashes(config->path);
    /* Query engines skip a folder whose name starts with an underscore. */
    if (setup->replay != NULL)
        return sl_format("%.*s/_replays/%s", SL_SPAN(path), setup->replay);
    return path.size > 0 ? sl_bytes_dup(path) : sl_strdup("/");
}

static sl_sink *sink_new(const sl_setup *setup) {
    sl_sink *sink = sl_alloc(sizeof *sink);
    sink->root = root_for(setup);
    sink->worker = setup->worker;
    sink->is_on_disk = !sl_is_bucket_url(sink->root);
    sink->prefix = names_prefix(setup->connector, setup->sink, setup->task);
    sink->context = (writer_context){.host = atomic_load(&the_host),
                                     .host_context = setup->context,
                                     .storage = storage_for(setup, sink),
                                     .prefix = sink->prefix,
                                     .epoch = setup->epoch};
    return sink;
}

static void sink_close(sl_sink *sink) {
    writer_destroy(sink->writer);
    task_reports_destroy(sink->reports);
    note_free(&sink->recovered);
    storage_destroy(sink->context.storage);
    free(sink->prefix);
    free(sink->root);
    free(sink);
}

static void sink_release(sl_sink **sink) {
    if (*sink != NULL)
        sink_close(*sink);
}

static file_type type_of(const sl_setup *setup) {
    if (setup->flags & SL_SETUP_PARQUET)
        return FILE_PARQUET;
    return setup->encoding == SL_ENCODING_JSON ? FILE_JSON : FILE_AVRO;
}

static sl_status sink_validate(const sl_setup *setup, sl_error *err) {
    const file_config *config = setup->config;
    if (setup->encoding == SL_ENCODING_JSON && config->codec > SL_UNCOMPRESSED)
        return sl_fail(err, SL_FATAL,
                       "codec: \"%s\" applies only to Avro files; remove it, or set encoding to "
                       "\"avro\"",
                       sl_avro_codec_names[config->codec]);
    if (type_of(setup) == FILE_PARQUET && config->codec == SL_DEFLATE)
        return sl_fail(err, SL_FATAL,
                       "codec: \"deflate\" applies only to Avro files; for Parquet use \"snappy\", "
                       "\"zstandard\" or \"null\"");
    const char *for_buckets = config->endpoint != NULL      ? "endpoint"
                              : config->ca_file != NULL     ? "ca_file"
                              : config->credentials != NULL ? "credentials"
                                                            : NULL;
    if (for_buckets != NULL && !sl_is_bucket_url(config->path))
        return sl_fail(err, SL_FATAL,
                       "%s: applies only to a path that starts with gs://; remove it", for_buckets);
    if (config->endpoint != NULL && !sl_is_host_and_port(config->endpoint))
        return sl_fail(err, SL_FATAL, "endpoint: write it as host:port, with no scheme or path");
    return SL_OK;
}

/* A staged file is always in snappy. No compression would save a tenth of the CPU, but has no
 * checksums to show damage before it is converted, and takes over twice the room and uploads. */
static sl_compression container_codec_of(const sl_setup *setup) {
    const file_config *config = setup->config;
    if (type_of(setup) == FILE_JSON)
        return SL_UNCOMPRESSED;
    return type_of(setup) == FILE_PARQUET || config->codec < 0 ? SL_SNAPPY
                                                               : (sl_compression)config->codec;
}

/* A sink of another encoding needs one too, for the files that an earlier run has staged. */
static sl_parquet_codec parquet_codec_of(const sl_setup *setup) {
    const file_config *config = setup->config;
    if (config->codec == SL_UNCOMPRESSED)
        return SL_PARQUET_UNCOMPRESSED;
    return config->codec == SL_ZSTANDARD ? SL_PARQUET_ZSTD : SL_PARQUET_SNAPPY;
}

static file_settings settings_of(const sl_setup *setup) {
    const file_config *config = setup->config;
    int64_t watermark_interval_ms = sl_is_bucket_url(config->path)
                                        ? WATERMARK_INTERVAL_MS
                                        : SL_MIN(WATERMARK_INTERVAL_MS, config->roll_interval_ms);
    return (file_settings){.type = type_of(setup),
                           .codec = container_codec_of(setup),
                           .parquet_codec = parquet_codec_of(setup),
                           .by = (partitioning)config->partition_by,
                           .has_day_field =
                               setup->format != NULL && strcmp(setup->format, "chronon") == 0,
                           .roll_bytes = (uint64_t)config->roll_size_bytes,
                           .roll_ms = config->roll_interval_ms,
                           .rolls_together = (setup->flags & SL_SETUP_COMMIT_ORDER) != 0,
                           .watermark_interval_ms = watermark_interval_ms};
}

static sl_status sink_check(const sl_setup *setup, sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    SL_TRY(note_decode(setup->note, &sink->recovered, err));
    SL_TRY(storage_check_root(sink->context.storage, err));
    SL_TRY(owner_check(&sink->context, &sink->recovered, err));
    return recovery_check(&sink->context, &sink->recovered, err);
}

static sl_status sink_open(const sl_setup *setup, sl_sink **opened, sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    SL_TRY(note_decode(setup->note, &sink->recovered, err));
    SL_TRY(owner_check(&sink->context, &sink->recovered, err));
    SL_TRY(recovery_begin(&sink->context, &sink->recovered, err));
    SL_TRY(conversion_run(&sink->context, parquet_codec_of(setup), &sink->recovered, NULL, err));
    sink->recovering = true;
    sink->reports = task_reports_new(sink->context.storage, setup);
    SL_TRY(task_reports_find_earlier(sink->reports, err));
    sink->writer =
        writer_new(&sink->context, sink->reports, setup, settings_of(setup), &sink->recovered);
    *opened = sink;
    sink = NULL;
    return SL_OK;
}

/* Each attempt starts the transaction again, so one that does not fit fails every time. */
static sl_status name_transaction(const sl_record *record, sl_error *err) {
    if (record->transaction.size == 0)
        return err->status;
    return sl_wrap(err,
                   "transaction %.*s is never split, and needs room for all its %" PRIu64
                   " changes, but failed at change %" PRIu64,
                   SL_SPAN(record->transaction), record->transaction_count,
                   record->transaction_index + 1);
}

/* Any step can be the first to fail when the root goes away, and its error would hide that cause.
 */
static sl_status explain(const sl_sink *sink, sl_status status, sl_error *err) {
    sl_error gone;
    if (status == SL_OK || !sink->is_on_disk || sink->recovering ||
        owner_confirm(&sink->context, &gone) == SL_OK)
        return status;
    *err = gone;
    return gone.status;
}

static sl_status sink_write(sl_sink *sink, const sl_batch *batch, sl_error *err) {
    const sl_host *host = sink->context.host;
    for (size_t i = 0, count = host->batch_count(batch); i < count; i++) {
        sl_record record;
        host->batch_record(batch, i, &record, sizeof record);
        /* Only plugin-test gives this sink a tombstone. A worker refuses settings that make them.
         */
        if (record.value.data != NULL && writer_add(sink->writer, &record, err) != SL_OK)
            return explain(sink, name_transaction(&record, err), err);
    }
    if (writer_wants_commit(sink->writer))
        host->request_flush(sink->context.host_context);
    return SL_OK;
}

static sl_status sink_flush(sl_sink *sink, sl_commit *commit, sl_error *err) {
    if (sink->recovering)
        SL_TRY(conversion_confirm(&sink->context, &sink->recovered, err));
    SL_TRY(explain(sink, writer_flush(sink->writer, commit, err), err));
    return sink->is_on_disk && !sink->recovering ? owner_confirm(&sink->context, err) : SL_OK;
}

static sl_status sink_publish(sl_sink *sink, sl_error *err) {
    if (sink->recovering) {
        SL_TRY(owner_claim(&sink->context, sink->recovered.owner, sink->worker, err));
        SL_TRY(recovery_end(&sink->context, &sink->recovered, err));
    }
    sink->recovering = false;
    return explain(sink, writer_publish(sink->writer, err), err);
}

static sl_status sink_read_back(const sl_setup *setup, sl_visitor *visit, void *state,
                                sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    return read_back(&sink->context, visit, state, err);
}

static sl_status sink_read_delivered(const sl_setup *setup, const sl_delivered_reader *reader,
                                     sl_error *err) {
    SL_AUTO(sink_release) sl_sink *sink = sink_new(setup);
    return read_delivered(&sink->context, setup, reader, err);
}

static sl_delivery sink_delivery(const void *config) {
    (void)config;
    return SL_STAGED;
}

static int64_t sink_commit_interval_ms(const void *config) {
    return sl_is_bucket_url(((const file_config *)config)->path) ? BUCKET_COMMIT_INTERVAL_MS : 0;
}

static sl_sink_traits sink_traits(const sl_setup *setup) {
    (void)setup;
    return SL_SINK_WRITES_PARQUET;
}

const sl_sink_plugin *sl_sink_entry(const sl_host *host) {
    static const sl_sink_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SL_SINK_ABI_MAJOR,
        .name = "file",
        .summary =
            "Parquet, Avro or JSON lines files in a directory or in Cloud Storage, exactly once.",
        .options = options,
        .option_count = SL_COUNT(options),
        .option_size = sizeof options[0],
        .config_size = sizeof(file_config),
        .open = sink_open,
        .write = sink_write,
        .flush = sink_flush,
        .close = sink_close,
        .validate = sink_validate,
        .delivery = sink_delivery,
        .publish = sink_publish,
        .check = sink_check,
        .read_back = sink_read_back,
        .commit_interval_ms = sink_commit_interval_ms,
        .traits = sink_traits,
        .read_delivered = sink_read_delivered,
    };
    if (host->abi_major != SL_SINK_ABI_MAJOR || host->size < sizeof *host)
        return NULL;
    atomic_store(&the_host, host);
    return &plugin;
}
