#include "engine/tables/name_entries.h"

#include "encode/mask.h"
#include "encode/pattern.h"

static const sl_name_setting settings[] = {
    {"tables", offsetof(sl_sink_config, tables), .must_match = false},
    {"exclude_tables", offsetof(sl_sink_config, exclude_tables), .hides = true, .must_match = true},
    {"include_columns", offsetof(sl_sink_config, format_config.include_columns),
     .is_of_columns = true, .must_match = true},
    {"exclude_columns", offsetof(sl_sink_config, format_config.exclude_columns),
     .is_of_columns = true, .hides = true, .must_match = true},
    {"mask_columns", offsetof(sl_sink_config, format_config.mask_columns), .is_of_columns = true,
     .hides = true, .must_match = true},
    {"update_columns", offsetof(sl_sink_config, format_config.update_columns),
     .is_of_columns = true, .must_match = true},
    {"ts_column", offsetof(sl_sink_config, format_config.ts_column), .is_of_columns = true},
};

void sl_name_entries_free(sl_name_entries *all) {
    free(all->items);
}

sl_name_entries sl_name_entries_of(const sl_sink_config *sink) {
    sl_name_entries all = {0};
    for (const sl_name_setting *each = settings; each < settings + SL_COUNT(settings); each++) {
        const sl_strings *list = (const sl_strings *)((const char *)sink + each->offset);
        for (size_t i = 0; i < list->count; i++) {
            sl_mask mask = {.pattern = sl_text(list->items[i])};
            if (list != &sink->format_config.mask_columns || sl_mask_parse(list->items[i], &mask))
                *SL_PUSH(&all) = (sl_name_entry){each, *list, list->items[i], mask.pattern};
        }
    }
    return all;
}

bool sl_name_entry_names(const sl_name_entry *self, const sl_known_table *table) {
    return self->setting->is_of_columns ? sl_column_matches(self->pattern, table->name, NULL)
                                        : sl_table_matches(self->text, table->name);
}
