#include "cli/verify/findings.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/text/utf8.h"
#include "cli/terminal/printout.h"

static const char *const kind_names[] = {"missing", "extra", "unequal"};

const char *sl_verdict_name(sl_verdict verdict) {
    static const char *const names[] = {"equal", "different", "failed", "refused"};
    return names[verdict];
}

void sl_findings_free(sl_findings *findings) {
    SL_FOR_EACH (table, &findings->tables) {
        SL_FOR_EACH (shown, &table->keys) {
            free(shown->key);
            sl_string_list_free(&shown->columns);
        }
        free(table->keys.items);
        free(table->name);
    }
    free(findings->tables.items);
    free(findings->error);
    sl_string_list_free(&findings->notes);
    sl_spill_free(&findings->keys);
}

void sl_findings_note(sl_findings *findings, const char *format, ...) {
    sl_error note;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.message, sizeof note.message, format, arguments);
    va_end(arguments);
    if (!sl_string_list_has(&findings->notes, note.message))
        sl_string_list_add(&findings->notes, sl_text(note.message));
}

/* For people -----------------------------------------------------------------------------------*/

static void add_counts(sl_printout *out, const sl_findings *findings) {
    SL_AUTO(sl_text_table_free)
    sl_text_table counts = {.columns = {{"TABLE", false},
                                        {"ROWS", true},
                                        {"MISSING", true},
                                        {"EXTRA", true},
                                        {"UNEQUAL", true}}};
    SL_FOR_EACH (table, &findings->tables) {
        uint64_t numbers[] = {table->rows, table->differences[SL_MISSING],
                              table->differences[SL_EXTRA], table->differences[SL_UNEQUAL]};
        sl_text_table_add(&counts, SL_PLAIN, table->name);
        for (size_t i = 0; i < SL_COUNT(numbers); i++) {
            SL_AUTO_FREE char *text = sl_format("%" PRIu64, numbers[i]);
            sl_text_table_add(&counts, SL_PLAIN, text);
        }
    }
    sl_printout_add_table(out, 2, &counts);
}

static void add_keys(sl_printout *out, const sl_table_findings *table, sl_difference_kind kind) {
    SL_FOR_EACH (shown, &table->keys) {
        if (shown->kind != kind)
            continue;
        sl_printout_add(out, SL_PLAIN, "  %-7s  %s %s", kind_names[kind], table->name, shown->key);
        for (size_t i = 0; i < shown->columns.count; i++)
            sl_printout_add(out, SL_PLAIN, "%s%s", i == 0 ? " in " : ", ", shown->columns.items[i]);
        sl_printout_end_line(out);
    }
    if (table->differences[kind] > SL_KEYS_SHOWN) {
        sl_printout_add(out, SL_PLAIN, "  %-7s  %s, and %" PRIu64 " more", kind_names[kind],
                        table->name, table->differences[kind] - SL_KEYS_SHOWN);
        sl_printout_end_line(out);
    }
}

void sl_findings_print(const sl_findings *findings) {
    SL_AUTO(sl_printout_free) sl_printout out = {0};
    sl_printout_add(&out, SL_PLAIN, "connector \"%s\", sink \"%s\"%s: %s as of %s",
                    findings->connector, findings->sink,
                    findings->is_after_repair ? ", after the repair" : "",
                    sl_verdict_name(findings->verdict), sl_time_format(findings->time).text);
    sl_printout_end_line(&out);
    add_counts(&out, findings);
    SL_FOR_EACH (table, &findings->tables)
        for (sl_difference_kind kind = SL_MISSING; kind <= SL_UNEQUAL; kind++)
            add_keys(&out, table, kind);
    SL_FOR_EACH (note, &findings->notes) {
        sl_printout_add(&out, SL_PLAIN, "  %s", *note);
        sl_printout_end_line(&out);
    }
    fwrite(out.text.data, 1, out.text.size, stdout);
    fflush(stdout);
}

/* For scripts ----------------------------------------------------------------------------------*/

/* What a damaged record holds need not be UTF-8. */
static json_t *text_json(const char *text) {
    SL_AUTO(sl_buffer_free) sl_buffer printable = {0};
    if (sl_utf8_valid(sl_text(text)))
        return json_string(text);
    sl_utf8_add_printable(&printable, sl_text(text));
    return json_string(sl_buffer_text(&printable));
}

static json_t *list_json(const sl_string_list *texts) {
    json_t *list = json_array();
    SL_FOR_EACH (text, texts)
        json_array_append_new(list, text_json(*text));
    return list;
}

static json_t *table_json(const sl_table_findings *table) {
    json_t *keys = json_array();
    SL_FOR_EACH (shown, &table->keys)
        json_array_append_new(keys, json_pack("{s:s, s:o, s:o}", "kind", kind_names[shown->kind],
                                              "key", text_json(shown->key), "columns",
                                              list_json(&shown->columns)));
    json_t *object = json_pack("{s:s, s:I}", "table", table->name, "rows", (json_int_t)table->rows);
    for (size_t kind = 0; kind < SL_DIFFERENCE_KINDS; kind++)
        json_object_set_new(object, kind_names[kind],
                            json_integer((json_int_t)table->differences[kind]));
    json_object_set_new(object, "by_design", json_integer((json_int_t)table->by_design));
    json_object_set_new(object, "changed_since", json_integer((json_int_t)table->changed_since));
    json_object_set_new(object, "keys", keys);
    return object;
}

json_t *sl_findings_json(const sl_findings *findings) {
    json_t *tables = json_array();
    for (size_t i = 0; findings->verdict <= SL_DIFFERENT && i < findings->tables.count; i++)
        json_array_append_new(tables, table_json(&findings->tables.items[i]));
    return json_pack("{s:s, s:s, s:s, s:s?, s:o?, s:o, s:o}", "connector", findings->connector,
                     "sink", findings->sink, "result", sl_verdict_name(findings->verdict), "time",
                     findings->time != 0 ? sl_time_format(findings->time).text : NULL, "error",
                     findings->error != NULL ? text_json(findings->error) : NULL, "tables", tables,
                     "notes", list_json(&findings->notes));
}
