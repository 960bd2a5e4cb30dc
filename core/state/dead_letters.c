#include "state/dead_letters.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/hash.h"
#include "base/json/writer.h"
#include "model/headers.h"

/* Only the letter of an event or of typed rows has format 2, since a reader of format 1 would send
 * it as an ordinary record. */
enum { FIRST_VERSION = 1, FORMAT_VERSION = 2 };
enum { USUAL_HEADER_BYTES = 64 << 10, MAX_HEADER_BYTES = 32 << 20 };

#define SUFFIX ".letter"

static void add_member(sl_buffer *header, const char *name, sl_bytes text) {
    sl_buffer_printf(header, ",\"%s\":", name);
    sl_json_add_string(header, text);
}

/* A string of hexadecimal digits, or null for NULL data. */
static void add_hex(sl_buffer *header, sl_bytes bytes) {
    if (bytes.data == NULL) {
        sl_buffer_add(header, SL_LITERAL("null"));
        return;
    }
    sl_buffer_add_char(header, '"');
    for (size_t i = 0; i < bytes.size; i++)
        sl_buffer_add_hex(header, (uint8_t)bytes.data[i], 2);
    sl_buffer_add_char(header, '"');
}

static void add_format_key(sl_buffer *header, const sl_record *record) {
    add_member(header, "key_schema", record->key_schema->json);
    sl_buffer_add(header, SL_LITERAL(",\"format_key\":"));
    add_hex(header, record->format_key);
}

static void add_routing(sl_buffer *header, const sl_record *record) {
    add_member(header, "route", record->route);
    sl_buffer_add(header, SL_LITERAL(",\"headers\":["));
    for (sl_bytes rest = record->headers, name, value; sl_headers_next(&rest, &name, &value);) {
        sl_buffer_add(header, SL_LITERAL("{\"name\":"));
        sl_json_add_string(header, name);
        sl_buffer_add(header, SL_LITERAL(",\"value\":"));
        add_hex(header, value);
        sl_buffer_add(header, sl_text(rest.size > 0 ? "}," : "}"));
    }
    sl_buffer_add_char(header, ']');
}

static void add_transaction(sl_buffer *header, const sl_record *record) {
    add_member(header, "transaction", record->transaction);
    sl_buffer_printf(header, ",\"transaction_index\":%" PRIu64 ",\"transaction_count\":%" PRIu64,
                     record->transaction_index, record->transaction_count);
}

static void add_header(sl_buffer *header, const sl_record *record, sl_encoding encoding,
                       uint64_t hiding, const char *reason) {
    sl_buffer_printf(
        header, "{\"oldest_reader\":%d,\"commit_micros\":%" PRId64 ",\"value_bytes\":%" PRId64,
        record->route.data != NULL || record->schema->table != NULL ? FORMAT_VERSION
                                                                    : FIRST_VERSION,
        record->commit_micros, record->value.data != NULL ? (int64_t)record->value.size : -1);
    sl_buffer_printf(header, ",\"value_xxh3\":\"%016" PRIx64 "\"",
                     sl_hash(record->value.data != NULL ? record->value : SL_LITERAL("")));
    add_member(header, "id", record->id);
    add_member(header, "table", record->table);
    add_member(header, "operation", sl_text(sl_operation_names[record->operation]));
    add_member(header, "key", record->key);
    add_member(header, "reason", sl_text(reason));
    add_member(header, "encoding", sl_text(encoding == SL_ENCODING_JSON ? "json" : "avro"));
    add_member(header, "schema", record->schema->json);
    if (hiding != 0)
        sl_buffer_printf(header, ",\"hiding\":\"%016" PRIx64 "\"", hiding);
    if (record->key_schema != NULL)
        add_format_key(header, record);
    if (record->route.data != NULL)
        add_routing(header, record);
    if (record->transaction_count > 0)
        add_transaction(header, record);
    sl_buffer_add(header, SL_LITERAL("}\n"));
}

sl_status sl_dead_letter_put(sl_dead_letter_store *store, const sl_record *record,
                             sl_encoding encoding, uint64_t hiding, const char *reason,
                             sl_error *err) {
    if (record->id.data == NULL || record->id.size == 0 || record->schema == NULL ||
        (uint32_t)record->operation > SL_DELETE)
        return sl_fail(err, SL_FATAL, "the plugin refused a record without passing all of it");
    SL_AUTO(sl_buffer_free) sl_buffer header = {0};
    add_header(&header, record, encoding, hiding, reason);
    if (header.size > MAX_HEADER_BYTES)
        return sl_fail(err, SL_FATAL,
                       "the keys and headers of change %.*s take over %d MiB, which no letter can "
                       "hold; leave its largest columns out of them",
                       SL_SPAN(record->id), MAX_HEADER_BYTES >> 20);

    XXH128_hash_t hash = XXH3_128bits(record->id.data, record->id.size);
    SL_AUTO_FREE char *name =
        sl_format("%016" PRIx64 "%016" PRIx64 SUFFIX, hash.high64, hash.low64);
    return sl_dead_letter_store_put(store, name, sl_buffer_bytes(&header), record->value, err);
}

static const char *name_of(const char *path) {
    return strrchr(path, '/') + 1;
}

static sl_status fail_damaged(const char *path, sl_error *err) {
    return sl_fail(err, SL_FATAL, "%s is damaged; restore it, or move it away to go on without it",
                   path);
}

/* Leaves *contents at the value. Owns: the caller gets *header, on failure too. */
static sl_status take_header(sl_bytes *contents, const char *path, json_t **header, sl_error *err) {
    sl_bytes line;
    sl_bytes_split(contents, '\n', &line);
    *header = json_loadb(line.data, line.size, JSON_ALLOW_NUL, NULL);
    json_int_t version = json_integer_value(json_object_get(*header, "oldest_reader"));
    if (version > FORMAT_VERSION)
        return sl_fail(err, SL_FATAL,
                       "%s has format %lld, and this spanline reads up to %d; run the newer "
                       "version that wrote it",
                       path, version, FORMAT_VERSION);
    return version > 0 && contents->data != NULL ? SL_OK : fail_damaged(path, err);
}

static sl_status add_letter(const sl_dead_letter_store *store, const char *name,
                            sl_dead_letters *letters, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer start = {0};
    bool exists;
    SL_TRY(sl_dead_letter_store_read(store, name, USUAL_HEADER_BYTES, &start, &exists, err));
    if (exists && start.size > 0 && memchr(start.data, '\n', start.size) == NULL)
        SL_TRY(sl_dead_letter_store_read(store, name, MAX_HEADER_BYTES, &start, &exists, err));
    if (!exists) /* It was replayed a moment ago. */
        return SL_OK;
    SL_AUTO_FREE char *path = sl_format("%s/%s", store->place, name);
    sl_bytes contents = sl_buffer_bytes(&start);
    json_auto_t *header = NULL;
    SL_TRY(take_header(&contents, path, &header, err));

    const char *id, *table, *key, *reason, *operation, *encoding, *hiding = "0";
    json_int_t commit_micros, value_bytes;
    sl_dead_letter letter = {0};
    if (json_unpack(header, "{ss ss ss ss ss ss sI sI s?s}", "id", &id, "table", &table, "key",
                    &key, "reason", &reason, "operation", &operation, "encoding", &encoding,
                    "commit_micros", &commit_micros, "value_bytes", &value_bytes, "hiding",
                    &hiding) != 0 ||
        !sl_operation_parse(sl_text(operation), &letter.operation) || commit_micros < 0 ||
        commit_micros > SL_TIME_MAX / SL_MICROSECOND || value_bytes < -1)
        return fail_damaged(path, err);
    letter.path = sl_strdup(path);
    letter.id = sl_strdup(id);
    letter.table = sl_strdup(table);
    letter.key = sl_strdup(key);
    letter.reason = sl_strdup(reason);
    letter.encoding = strcmp(encoding, "json") == 0 ? SL_ENCODING_JSON : SL_ENCODING_AVRO;
    letter.hiding = strtoull(hiding, NULL, 16);
    letter.commit_micros = commit_micros;
    letter.value_bytes = value_bytes;
    *SL_PUSH(letters) = letter;
    return SL_OK;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const sl_dead_letter *)a)->id, ((const sl_dead_letter *)b)->id);
}

sl_status sl_dead_letters_list(const sl_dead_letter_store *store, sl_dead_letters *letters,
                               sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list names = {0};
    SL_TRY(sl_dead_letter_store_list(store, &names, err));
    SL_FOR_EACH (name, &names) {
        const char *suffix = strrchr(*name, '.');
        if (suffix != NULL && strcmp(suffix, SUFFIX) == 0)
            SL_TRY(add_letter(store, *name, letters, err));
    }
    if (letters->count > 0)
        qsort(letters->items, letters->count, sizeof *letters->items, compare_ids);
    return SL_OK;
}

void sl_dead_letters_free(sl_dead_letters *letters) {
    SL_FOR_EACH (letter, letters) {
        free(letter->path);
        free(letter->id);
        free(letter->table);
        free(letter->key);
        free(letter->reason);
    }
    free(letters->items);
    *letters = (sl_dead_letters){0};
}

void sl_letter_details_free(sl_letter_details *details) {
    sl_buffer_free(&details->schema);
    sl_buffer_free(&details->key_schema);
    sl_buffer_free(&details->format_key);
    sl_buffer_free(&details->routing);
}

static bool read_hex(const json_t *member, sl_buffer *bytes) {
    const char *text = json_string_value(member);
    size_t size = json_string_length(member);
    if (text == NULL || size % 2 != 0 || strspn(text, "0123456789abcdef") != size)
        return false;
    for (size_t i = 0; i < size; i += 2)
        sl_buffer_add_char(bytes, (char)strtol((char[]){text[i], text[i + 1], '\0'}, NULL, 16));
    return true;
}

static bool read_format_key(json_t *header, sl_letter_details *details) {
    const json_t *schema = json_object_get(header, "key_schema"),
                 *key = json_object_get(header, "format_key");
    if (!json_is_string(schema))
        return schema == NULL && key == NULL;
    sl_buffer_add(&details->key_schema, sl_text(json_string_value(schema)));
    details->has_null_key = json_is_null(key);
    return details->has_null_key || read_hex(key, &details->format_key);
}

static bool read_event_header(json_t *item, sl_buffer *routing) {
    sl_bytes name;
    json_t *value;
    if (json_unpack(item, "{ss% so}", "name", &name.data, &name.size, "value", &value) != 0)
        return false;
    size_t start = sl_headers_start(routing, name);
    if (json_is_null(value))
        return true;
    bool is_hex = read_hex(value, routing);
    sl_headers_finish(routing, start);
    return is_hex;
}

static bool read_routing(json_t *header, sl_buffer *routing) {
    sl_bytes route = {0};
    json_t *headers = NULL;
    if (json_unpack(header, "{s?s% s?o}", "route", &route.data, &route.size, "headers", &headers) !=
        0)
        return false;
    if (route.data == NULL || !json_is_array(headers))
        return route.data == NULL && headers == NULL;
    sl_headers_add(routing, SL_LITERAL("route"), route);
    for (size_t i = 0; i < json_array_size(headers); i++)
        if (!read_event_header(json_array_get(headers, i), routing))
            return false;
    return true;
}

/* The transaction is taken from the id when the record is sent, so that must have one. */
static bool read_place(json_t *header, sl_transaction_place *place) {
    enum { ID_PARTS = 5 };
    json_int_t index = 0, count = 0;
    const char *id = "";
    if (json_unpack(header, "{s?I s?I s?s}", "transaction_index", &index, "transaction_count",
                    &count, "id", &id) != 0)
        return false;
    size_t parts = 0;
    for (sl_bytes rest = sl_text(id), part; sl_bytes_split(&rest, ':', &part);)
        parts++;
    *place = (sl_transaction_place){(uint32_t)index, (uint32_t)count};
    return count == 0 ? index == 0
                      : index >= 0 && index < count && count <= UINT32_MAX && parts >= ID_PARTS;
}

static bool read_details(json_t *header, sl_letter_details *details) {
    const char *schema;
    if (json_unpack(header, "{ss}", "schema", &schema) != 0)
        return false;
    sl_buffer_add(&details->schema, sl_text(schema));
    return read_format_key(header, details) && read_routing(header, &details->routing) &&
           read_place(header, &details->place);
}

sl_status sl_dead_letter_read(const sl_dead_letter_store *store, const sl_dead_letter *letter,
                              sl_buffer *value, sl_letter_details *details, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer whole = {0};
    size_t size = (size_t)SL_MAX(letter->value_bytes, 0);
    bool exists;
    SL_TRY(sl_dead_letter_store_read(store, name_of(letter->path), MAX_HEADER_BYTES + size, &whole,
                                     &exists, err));
    if (!exists)
        return sl_fail(err, SL_FATAL, "%s has just been removed; run this again", letter->path);
    sl_bytes contents = sl_buffer_bytes(&whole);
    json_auto_t *header = NULL;
    SL_TRY(take_header(&contents, letter->path, &header, err));

    const char *checksum;
    if (json_unpack(header, "{ss}", "value_xxh3", &checksum) != 0 ||
        !read_details(header, details) || contents.size != size ||
        strtoull(checksum, NULL, 16) != sl_hash(contents))
        return fail_damaged(letter->path, err);
    sl_buffer_add(value, contents);
    return SL_OK;
}

sl_status sl_dead_letter_remove(const sl_dead_letter_store *store, const sl_dead_letter *letter,
                                sl_error *err) {
    return sl_dead_letter_store_remove(store, name_of(letter->path), err);
}
