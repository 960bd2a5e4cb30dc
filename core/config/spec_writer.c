#include "config/spec_writer.h"

#include <ctype.h>

static void add_string(sl_buffer *out, const char *text) {
    sl_buffer_add_char(out, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++)
        sl_buffer_printf(out,
                         iscntrl(*at)                ? "\\x%02x"
                         : *at == '"' || *at == '\\' ? "\\%c"
                                                     : "%c",
                         *at);
    sl_buffer_add_char(out, '"');
}

static bool is_bare(const char *text) {
    return strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ||
           (*text != '\0' && text[strspn(text, "0123456789")] == '\0');
}

static void add_value(sl_buffer *out, const sl_setting *setting) {
    if (!setting->is_list && is_bare(setting->values.items[0])) {
        sl_buffer_add(out, sl_text(setting->values.items[0]));
        return;
    }
    sl_buffer_add(out, sl_text(setting->is_list ? "[" : ""));
    for (size_t i = 0; i < setting->values.count; i++) {
        sl_buffer_add(out, sl_text(i > 0 ? ", " : ""));
        add_string(out, setting->values.items[i]);
    }
    sl_buffer_add(out, sl_text(setting->is_list ? "]" : ""));
}

static void add_block(sl_buffer *out, const sl_settings *settings, const char *indent) {
    SL_FOR_EACH (setting, &settings->all) {
        sl_buffer_printf(out, "%s%s = ", indent, setting->name);
        add_value(out, setting);
        sl_buffer_add(out, SL_LITERAL(";\n"));
    }
}

void sl_spec_text_add(sl_buffer *out, const sl_connector_spec *spec) {
    sl_buffer_add(out, SL_LITERAL("connectors = ({\n"));
    add_block(out, &spec->own, "  ");
    sl_buffer_add(out, SL_LITERAL("  source = {\n"));
    add_block(out, &spec->source, "    ");
    sl_buffer_add(out, SL_LITERAL("  };\n  sinks = ("));
    SL_FOR_EACH (sink, &spec->sinks) {
        sl_buffer_add(out, sl_text(sink == spec->sinks.items ? "{\n" : ", {\n"));
        add_block(out, sink, "    ");
        sl_buffer_add(out, SL_LITERAL("  }"));
    }
    sl_buffer_add(out, SL_LITERAL(");\n});\n"));
}
