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

/* Of a name such as outbox.key, all up to and including the dot. Otherwise empty. */
static sl_bytes group_of(const sl_setting *setting) {
    const char *dot = strchr(setting->name, '.');
    return (sl_bytes){setting->name, dot != NULL ? (size_t)(dot + 1 - setting->name) : 0};
}

/* A group is written once, where its first setting is. */
static void add_group(sl_buffer *out, const sl_settings *settings, const sl_setting *member,
                      const char *indent) {
    sl_bytes group = group_of(member);
    for (const sl_setting *earlier = settings->all.items; earlier < member; earlier++)
        if (sl_bytes_equal(group_of(earlier), group))
            return;
    sl_buffer_printf(out, "%s%.*s = {\n", indent, (int)group.size - 1, group.data);
    SL_FOR_EACH (setting, &settings->all) {
        if (!sl_bytes_equal(group_of(setting), group))
            continue;
        sl_buffer_printf(out, "%s  %s = ", indent, setting->name + group.size);
        add_value(out, setting);
        sl_buffer_add(out, SL_LITERAL(";\n"));
    }
    sl_buffer_printf(out, "%s};\n", indent);
}

static void add_block(sl_buffer *out, const sl_settings *settings, const char *indent) {
    SL_FOR_EACH (setting, &settings->all) {
        if (group_of(setting).size > 0) {
            add_group(out, settings, setting, indent);
            continue;
        }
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
