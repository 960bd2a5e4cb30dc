#include "cli/verify/schema_finder.h"

#include <inttypes.h>

#include "encode/formats/registry.h"
#include "state/schema_store.h"

enum { KEPT_BYTES = 4 << 20 };

typedef struct sl_parsed_schema {
    sl_buffer name;
    sl_avro_type_tree tree;
} parsed_schema;

static void parsed_schema_free(parsed_schema *parsed) {
    sl_buffer_free(&parsed->name);
    sl_avro_type_tree_free(&parsed->tree);
    free(parsed);
}

static void forget_all(sl_schema_finder *finder) {
    for (size_t i = 0; i < finder->parsed.capacity; i++)
        if (finder->parsed.slots[i].value != NULL)
            parsed_schema_free(finder->parsed.slots[i].value);
    sl_map_free(&finder->parsed);
    *finder = (sl_schema_finder){.directory = finder->directory};
}

void sl_schema_finder_free(sl_schema_finder *finder) {
    forget_all(finder);
    free(finder->directory);
}

void sl_schema_finder_trim(sl_schema_finder *finder) {
    if (finder->bytes > KEPT_BYTES)
        forget_all(finder);
}

static sl_status find_text(const sl_schema_finder *finder, uint64_t fingerprint,
                           sl_string_list *texts, sl_error *err) {
    const sl_schema *fixed = sl_fixed_schema(fingerprint);
    if (fixed != NULL)
        sl_string_list_add(texts, fixed->json);
    else if (finder->directory != NULL)
        SL_TRY(sl_schema_store_find(finder->directory, fingerprint, texts, err));
    if (texts->count == 0)
        return sl_fail(err, SL_FATAL,
                       "neither the sink nor the worker has kept the schema with the fingerprint "
                       "%016" PRIx64 "; verify where the worker's schema_path or state_dir is",
                       fingerprint);
    return SL_OK;
}

static sl_status add(sl_schema_finder *finder, sl_delivered_schema schema, sl_bytes name,
                     sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list texts = {0};
    if (schema.json.size == 0) {
        SL_TRY(find_text(finder, schema.fingerprint, &texts, err));
        schema.json = sl_text(texts.items[0]);
    }
    parsed_schema *parsed = sl_alloc(sizeof *parsed);
    if (sl_avro_type_tree_parse(schema.json, &parsed->tree, err) != SL_OK) {
        parsed_schema_free(parsed);
        return sl_wrap(err, "invalid schema");
    }
    sl_buffer_add(&parsed->name, name);
    sl_map_add(&finder->parsed, sl_buffer_bytes(&parsed->name), parsed);
    finder->bytes += schema.json.size;
    finder->last = parsed;
    return SL_OK;
}

sl_status sl_schema_finder_find(sl_schema_finder *finder, sl_delivered_schema schema,
                                const sl_avro_type **type, sl_error *err) {
    sl_bytes name = schema.json;
    if (name.size == 0)
        name = (sl_bytes){(const char *)&schema.fingerprint, sizeof schema.fingerprint};
    if (finder->last == NULL || !sl_bytes_equal(sl_buffer_bytes(&finder->last->name), name))
        finder->last = sl_map_get(&finder->parsed, name);
    if (finder->last == NULL)
        SL_TRY(add(finder, schema, name, err));
    *type = finder->last->tree.root;
    return SL_OK;
}
