#include "encode/schema.h"

#include <avro.h>
#include <pthread.h>

#include "base/json/document.h"
#include "base/json/writer.h"
#include "encode/table_schema.h"

#define CRC_64_AVRO UINT64_C(0xC15D213AA4D7A795) /* Both the polynomial and the first value. */

static uint64_t fingerprint(sl_bytes canonical_form) {
    uint64_t crc = CRC_64_AVRO;
    for (size_t i = 0; i < canonical_form.size; i++) {
        crc ^= (uint8_t)canonical_form.data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? CRC_64_AVRO : 0);
    }
    return crc;
}

static bool is_one_of(const char *name, const char *names) {
    for (sl_bytes rest = sl_text(names), part; sl_bytes_split(&rest, ' ', &part);)
        if (sl_bytes_equal(part, sl_text(name)))
            return true;
    return false;
}

/* Owns: the caller. */
static char *qualify(const char *name, const char *space) {
    return strchr(name, '.') != NULL || *space == '\0' ? sl_strdup(name)
                                                       : sl_format("%s.%s", space, name);
}

static char *full_name(const json_t *type, const char *enclosing_space) {
    const char *space = json_string_value(json_object_get(type, "namespace"));
    return qualify(sl_member_text(type, "name"), space != NULL ? space : enclosing_space);
}

static void add_canonical(sl_buffer *out, const json_t *type, const char *space);

static void add_fields(sl_buffer *out, const json_t *fields, const char *record_name) {
    const char *dot = strrchr(record_name, '.');
    SL_AUTO_FREE char *space =
        sl_bytes_dup((sl_bytes){record_name, dot != NULL ? (size_t)(dot - record_name) : 0});
    sl_buffer_add(out, SL_LITERAL(",\"fields\":["));
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        sl_buffer_printf(out, "%s{\"name\":\"%s\",\"type\":", i > 0 ? "," : "",
                         sl_member_text(field, "name"));
        add_canonical(out, json_object_get(field, "type"), space);
        sl_buffer_add_char(out, '}');
    }
    sl_buffer_add_char(out, ']');
}

static void add_named(sl_buffer *out, const json_t *type, const char *kind, const char *space) {
    SL_AUTO_FREE char *name = full_name(type, space);
    sl_buffer_printf(out, "{\"name\":\"%s\",\"type\":\"%s\"", name, kind);
    if (strcmp(kind, "record") == 0) {
        add_fields(out, json_object_get(type, "fields"), name);
    } else {
        const char *member = strcmp(kind, "enum") == 0 ? "symbols" : "size";
        SL_AUTO_FREE char *value =
            json_dumps(json_object_get(type, member), JSON_COMPACT | JSON_ENCODE_ANY);
        sl_buffer_printf(out, ",\"%s\":%s", member, value);
    }
    sl_buffer_add_char(out, '}');
}

/* The specification's Parsing Canonical Form, of a schema that avro-c has accepted. */
static void add_canonical(sl_buffer *out, const json_t *type, const char *space) {
    if (json_is_array(type)) {
        sl_buffer_add_char(out, '[');
        for (size_t i = 0; i < json_array_size(type); i++) {
            sl_buffer_add(out, sl_text(i > 0 ? "," : ""));
            add_canonical(out, json_array_get(type, i), space);
        }
        sl_buffer_add_char(out, ']');
        return;
    }
    const char *kind =
        json_is_string(type) ? json_string_value(type) : sl_member_text(type, "type");
    if (is_one_of(kind, "record enum fixed")) {
        add_named(out, type, kind, space);
    } else if (is_one_of(kind, "array map")) {
        const char *member = strcmp(kind, "array") == 0 ? "items" : "values";
        sl_buffer_printf(out, "{\"type\":\"%s\",\"%s\":", kind, member);
        add_canonical(out, json_object_get(type, member), space);
        sl_buffer_add_char(out, '}');
    } else {
        bool primitive = is_one_of(kind, "null boolean int long float double bytes string");
        SL_AUTO_FREE char *name = qualify(kind, primitive ? "" : space);
        sl_json_add_string(out, sl_text(name));
    }
}

static sl_status check_with_avro_c(sl_bytes json, bool *is_record, sl_error *err) {
    /* Its error buffer and its primitive schemas are shared by the whole process. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    avro_schema_t checked;
    sl_status status = SL_OK;
    if (avro_schema_from_json_length(json.data, json.size, &checked) != 0) {
        status = sl_fail(err, SL_FATAL, "not an Avro schema: %s", avro_strerror());
    } else {
        *is_record = is_avro_record(checked);
        avro_schema_decref(checked);
    }
    pthread_mutex_unlock(&mutex);
    return status;
}

sl_status sl_schema_parse(sl_bytes json, sl_schema *schema, sl_error *err) {
    bool is_record = false;
    SL_TRY(check_with_avro_c(json, &is_record, err));
    json_auto_t *tree = json_loadb(json.data, json.size, 0, NULL);
    if (!is_record || tree == NULL)
        return sl_fail(err, SL_FATAL, "the schema is not that of a record");

    const sl_table_schema *table;
    SL_TRY(sl_table_schema_read(tree, &table, err));
    SL_AUTO(sl_buffer_free) sl_buffer canonical = {0};
    add_canonical(&canonical, tree, "");
    *schema = (sl_schema){.size = sizeof *schema,
                          .name = sl_text(full_name(tree, "")),
                          .json = sl_text(json_dumps(tree, JSON_COMPACT)),
                          .fingerprint = fingerprint(sl_buffer_bytes(&canonical)),
                          .table = table};
    return SL_OK;
}

void sl_schema_free(sl_schema *schema) {
    free((char *)schema->name.data);
    free((char *)schema->json.data);
    sl_table_schema_free(schema->table);
    *schema = (sl_schema){0};
}
