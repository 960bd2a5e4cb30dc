#include "encode/debezium/logical_tables.h"

#include <ctype.h>

#include "base/text/regex.h"
#include "base/text/utf8.h"

sl_status sl_logical_config_validate(const sl_logical_config *config, sl_setting_error *err) {
    for (size_t i = 0; i < config->tables.count; i++)
        if (sl_rewrite_check(config->tables.items[i], &err->reason) != SL_OK)
            return sl_fail_setting(err, "logical_tables", "item %zu: %s", i + 1,
                                   err->reason.message);
    if (config->key_field != NULL &&
        (*config->key_field == '\0' || !sl_utf8_valid(sl_text(config->key_field))))
        return sl_fail_setting(err, "logical_key_field", "write a name, or leave it out");
    if (config->key_value != NULL && sl_rewrite_check(config->key_value, &err->reason) != SL_OK)
        return sl_blame_setting(err, "logical_key_value");
    return SL_OK;
}

/* The topic that Debezium gives a table before any transform. Owns: the caller. */
static char *physical_name(const char *connector, const char *table) {
    char *name = sl_format("%s.%s", connector, table), *end = name;
    for (const char *at = name; *at != '\0'; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte < 0x80 && (isalnum(byte) || byte == '.' || byte == '-'))
            *end++ = *at;
        else if ((byte & 0xC0) != 0x80) /* It starts a character. */
            *end++ = '_';
    }
    *end = '\0';
    return name;
}

/* *logical stays NULL if no rewrite applies. The router passes over one that gives no name. */
static sl_status find_logical_name(sl_strings rewrites, const char *physical, char **logical,
                                   sl_error *err) {
    for (size_t i = 0; i < rewrites.count; i++) {
        SL_AUTO_FREE char *rewritten = NULL;
        if (sl_rewrite_apply(rewrites.items[i], *logical != NULL ? *logical : physical, &rewritten,
                             err) != SL_OK)
            return sl_wrap(err, "logical_tables: item %zu, for %s", i + 1, physical);
        if (rewritten != NULL && *rewritten != '\0') {
            free(*logical);
            *logical = sl_strdup(rewritten);
        }
    }
    return SL_OK;
}

sl_status sl_debezium_names_make(sl_debezium_names *names, const sl_logical_config *config,
                                 const char *connector, const char *table, sl_error *err) {
    SL_AUTO_FREE char *physical = physical_name(connector, table);
    SL_AUTO_FREE char *logical = NULL;
    SL_TRY(find_logical_name(config->tables, physical, &logical, err));
    bool renames_value = logical != NULL && !config->keeps_value_names;
    names->key = sl_format("%s.Key", logical != NULL ? logical : table);
    names->row = sl_format("%s.Value", renames_value ? logical : table);
    names->envelope = sl_format("%s.Envelope", renames_value ? logical : physical);
    if (logical == NULL || config->key_field == NULL)
        return SL_OK;
    names->key_field = config->key_field;
    if (config->key_value != NULL &&
        sl_rewrite_apply(config->key_value, physical, &names->key_value, err) != SL_OK)
        return sl_wrap(err, "logical_key_value: for %s", physical);
    if (names->key_value == NULL)
        names->key_value = sl_strdup(physical);
    return SL_OK;
}

void sl_debezium_names_free(sl_debezium_names *names) {
    free(names->key);
    free(names->row);
    free(names->envelope);
    free(names->key_value);
}
