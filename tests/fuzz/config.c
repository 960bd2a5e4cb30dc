/* A configuration's syntax, and a properties file's. No reference is resolved, and no plugin is
 * loaded, so the input can name no file. request.c covers what the settings mean. */
#include "base/options/java_properties.h"
#include "config/connect_properties.h"
#include "target.h"

/* libconfig 1.5 leaks a string that stands next to a syntax error. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void); // NOLINT
const char *__lsan_default_suppressions(void) {                                       // NOLINT
    return "leak:libconfig.so";
}

void fuzz(sl_bytes input) {
    SL_AUTO(sl_buffer_free) sl_buffer value = {0};
    SL_ASSERT(sl_properties_find(input, "key", &value) || value.size == 0);
    SL_ASSERT(value.size <= input.size);

    const char *path = file_of(input);
    SL_AUTO(sl_config_spec_free) sl_config_spec spec = {0};
    sl_error err;
    if (sl_config_spec_read(path, &spec, &err) != SL_OK) {
        SL_ASSERT(sl_bytes_start_with(sl_text(err.message), sl_text(path)));
        return;
    }
    SL_FOR_EACH (connector, &spec.connectors) {
        json_auto_t *flat = sl_flat_from_spec(connector);
        SL_ASSERT(json_is_object(flat));
    }
}
