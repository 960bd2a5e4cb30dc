#include "config/spec.h"

#include <libconfig.h>

#include "base/os/file.h"
#include "base/text/suggest.h"
#include "config/file_lexer.h"

enum { MAX_FILE_BYTES = 4 << 20, MAX_NAME_BYTES = 256 };

static int line_of(const config_setting_t *node) {
    return (int)config_setting_source_line(node);
}

static sl_status fail_at(const char *file, const config_setting_t *node, const char *problem,
                         sl_error *err) {
    const char *name = config_setting_name(node);
    return sl_fail(err, SL_FATAL, "%s:%d: %s%s%s", file, line_of(node), name != NULL ? name : "",
                   name != NULL ? ": " : "", problem);
}

static const config_setting_t *child_of(const config_setting_t *node, int index) {
    return config_setting_get_elem(node, (unsigned)index);
}

/* The lexer has made every scalar a string. A group's members get dotted names. */
static sl_status add_setting(sl_settings *settings, const char *name, const config_setting_t *node,
                             sl_error *err) {
    if (strlen(name) > MAX_NAME_BYTES)
        return sl_fail(err, SL_FATAL, "%s:%d: a setting's name can have %d bytes at most",
                       settings->file, line_of(node), MAX_NAME_BYTES);
    if (config_setting_is_group(node) && config_setting_length(node) > 0) {
        for (int i = 0; i < config_setting_length(node); i++) {
            const config_setting_t *member = child_of(node, i);
            SL_AUTO_FREE char *dotted = sl_format("%s.%s", name, config_setting_name(member));
            SL_TRY(add_setting(settings, dotted, member, err));
        }
        return SL_OK;
    }
    sl_setting *setting = sl_settings_add(settings, name, line_of(node));
    setting->is_list = config_setting_is_aggregate(node);
    for (int i = 0; i < (setting->is_list ? config_setting_length(node) : 1); i++) {
        const char *text = config_setting_get_string(setting->is_list ? child_of(node, i) : node);
        if (text == NULL)
            return fail_at(settings->file, node, "a list here holds plain values, not blocks", err);
        sl_string_list_add(&setting->values, sl_text(text));
    }
    return SL_OK;
}

static sl_status read_block(const char *file, const config_setting_t *node, sl_settings *settings,
                            sl_error *err) {
    *settings = (sl_settings){.file = file, .line = line_of(node)};
    if (!config_setting_is_group(node))
        return fail_at(file, node, "expected a block: { name = value; ... }", err);
    for (int i = 0; i < config_setting_length(node); i++)
        SL_TRY(
            add_setting(settings, config_setting_name(child_of(node, i)), child_of(node, i), err));
    return SL_OK;
}

/* `known` ends with NULL. */
static sl_status fail_unknown(const char *file, const config_setting_t *node,
                              const char *const *known, sl_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = config_setting_name(node)};
    for (; *known != NULL; known++)
        sl_suggestion_offer(&suggestion, *known);
    SL_AUTO_FREE char *problem = sl_format("unknown setting; %s", sl_suggestion_hint(&suggestion));
    return fail_at(file, node, problem, err);
}

/* A list of blocks, for which a single block may stand. */
static int block_count(const config_setting_t *node) {
    return config_setting_is_list(node) ? config_setting_length(node) : 1;
}

static const config_setting_t *block_at(const config_setting_t *node, int index) {
    return config_setting_is_list(node) ? child_of(node, index) : node;
}

static sl_status read_connector(const char *file, const config_setting_t *node,
                                sl_connector_spec *connector, sl_error *err) {
    static const char *const known[] = {"name", "tasks", "source", "sinks", NULL};
    *connector = (sl_connector_spec){.own = {.file = file, .line = line_of(node)}};
    if (!config_setting_is_group(node))
        return fail_at(file, node,
                       "expected a connector: { name = ...; source = {...}; sinks = (...); }", err);
    for (int i = 0; i < config_setting_length(node); i++) {
        const config_setting_t *member = child_of(node, i);
        const char *name = config_setting_name(member);
        if (strcmp(name, "source") == 0) {
            SL_TRY(read_block(file, member, &connector->source, err));
        } else if (strcmp(name, "sinks") == 0) {
            for (int j = 0; j < block_count(member); j++)
                SL_TRY(read_block(file, block_at(member, j), SL_PUSH(&connector->sinks), err));
        } else if (strcmp(name, "name") == 0 || strcmp(name, "tasks") == 0) {
            SL_TRY(add_setting(&connector->own, name, member, err));
        } else {
            return fail_unknown(file, member, known, err);
        }
    }
    return SL_OK;
}

static sl_status read_root(const char *file, const config_setting_t *root, sl_config_spec *spec,
                           sl_error *err) {
    static const char *const known[] = {"worker", "connectors", NULL};
    spec->worker = (sl_settings){.file = file, .line = 1};
    for (int i = 0; i < config_setting_length(root); i++) {
        const config_setting_t *member = child_of(root, i);
        if (strcmp(config_setting_name(member), "worker") == 0)
            SL_TRY(read_block(file, member, &spec->worker, err));
        else if (strcmp(config_setting_name(member), "connectors") != 0)
            return fail_unknown(file, member, known, err);
        else
            for (int j = 0; j < block_count(member); j++)
                SL_TRY(read_connector(file, block_at(member, j), SL_PUSH(&spec->connectors), err));
    }
    return SL_OK;
}

sl_status sl_config_spec_read(const char *path, sl_config_spec *spec, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer written = {0};
    SL_AUTO(sl_buffer_free) sl_buffer prepared = {0};
    SL_TRY(sl_read_text_file(path, MAX_FILE_BYTES, &written, err));
    int line;
    if (sl_file_lexer_prepare(sl_buffer_text(&written), &prepared, &line, err) != SL_OK)
        return sl_wrap(err, "%s:%d", path, line);

    SL_AUTO(config_destroy) config_t tree;
    config_init(&tree);
    if (config_read_string(&tree, sl_buffer_text(&prepared)))
        return read_root(path, config_root_setting(&tree), spec, err);
    bool is_syntax = strcmp(config_error_text(&tree), "syntax error") == 0;
    return sl_fail(
        err, SL_FATAL, "%s:%d: %s; %s", path, config_error_line(&tree), config_error_text(&tree),
        is_syntax ? "write settings as name = \"value\"; with no dots or quotes in names, put "
                    "commas between the items of a list, and close each bracket once"
                  : "keep one of them");
}

void sl_config_spec_free(sl_config_spec *spec) {
    sl_settings_free(&spec->worker);
    SL_FOR_EACH (connector, &spec->connectors)
        sl_connector_spec_free(connector);
    free(spec->connectors.items);
    *spec = (sl_config_spec){0};
}
