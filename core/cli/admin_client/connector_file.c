#include "cli/admin_client/connector_file.h"

#include <sys/stat.h>

#include "base/json/document.h"
#include "base/os/file.h"
#include "cli/admin_client/client.h"
#include "config/config.h"
#include "config/connect_properties.h"

enum { MAX_FILE_BYTES = 4 << 20 };

static sl_status add_connector(json_t *connectors, json_t *given, sl_error *err) {
    json_t *config = json_object_get(given, "config");
    config = config != NULL ? config : given;
    if (!json_is_object(config))
        return sl_fail(err, SL_FATAL, "expected {\"name\": ..., \"config\": {...}}");
    const char *name =
        sl_member_text(json_object_get(given, "name") != NULL ? given : config, "name");
    if (*name == '\0')
        return sl_fail(err, SL_FATAL, "name: is missing; give each connector one");
    if (json_array_size(connectors) == SL_MAX_CONNECTORS)
        return sl_fail(err, SL_FATAL, "a worker has at most %d connectors", SL_MAX_CONNECTORS);
    for (size_t i = 0; i < json_array_size(connectors); i++)
        if (sl_member_is(json_array_get(connectors, i), "name", name))
            return sl_fail(err, SL_FATAL, "name: two connectors are named \"%s\"; rename one",
                           name);
    json_array_append_new(connectors,
                          json_pack("{s:s, s:O, s:O*}", "name", name, "config", config,
                                    "initial_state", json_object_get(given, "initial_state")));
    return SL_OK;
}

static sl_status read_json(const char *path, sl_bytes text, json_t *connectors, sl_error *err) {
    sl_json_flaw flaw;
    json_auto_t *root = sl_json_document_read(text, &flaw);
    if (root == NULL)
        return sl_fail(err, SL_FATAL, "%s:%d: not valid JSON at column %d: %s", path, flaw.line,
                       flaw.column, flaw.cause);
    if (!json_is_array(root))
        return add_connector(connectors, root, err) == SL_OK ? SL_OK : sl_wrap(err, "%s", path);
    for (size_t i = 0; i < json_array_size(root); i++)
        if (add_connector(connectors, json_array_get(root, i), err) != SL_OK)
            return sl_wrap(err, "%s: connector %zu", path, i + 1);
    return SL_OK;
}

static sl_status read_libconfig(const char *path, json_t *connectors, sl_error *err) {
    /* It is read a second time here. */
    struct stat file;
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return sl_fail(err, SL_FATAL, "%s: only JSON can come from a pipe; save it to a file",
                       path);
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    SL_TRY(sl_config_spec_read(path, &spec, err));
    SL_FOR_EACH (connector, &spec.connectors) {
        json_auto_t *flat = sl_flat_from_spec(connector);
        if (add_connector(connectors, flat, err) != SL_OK)
            return sl_settings_locate(&connector->own, "name", NULL, err);
    }
    return SL_OK;
}

sl_status sl_connector_file_read(const char *path, json_t *connectors, sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer contents = {0};
    SL_TRY(sl_read_text_file(path, MAX_FILE_BYTES, &contents, err));
    sl_bytes text = sl_buffer_bytes(&contents), start = sl_bytes_trim(text);
    bool is_json =
        sl_bytes_start_with(start, SL_LITERAL("{")) || sl_bytes_start_with(start, SL_LITERAL("["));
    SL_TRY(is_json ? read_json(path, text, connectors, err)
                   : read_libconfig(path, connectors, err));
    if (json_array_size(connectors) == 0)
        return sl_fail(err, SL_FATAL, "%s: has no connectors", path);
    return SL_OK;
}
