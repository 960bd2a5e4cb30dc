#include "base/options/option.h"

#include <strings.h>

#include "base/options/bucket_url.h"
#include "base/options/config_provider.h"
#include "base/options/policy.h"
#include "base/text/quantity.h"
#include "base/text/suggest.h"

/* One value on its way into a struct. */
typedef struct value {
    const char *shown;    /* What a message may print. */
    const char *resolved; /* Owned by the sl_option_memory. */
} value;

typedef struct binder {
    sl_option_memory *memory;
    const sl_policy *policy;
} binder;

void sl_option_memory_free(sl_option_memory *memory) {
    for (size_t i = 0; i < memory->count; i++)
        free(memory->items[i]);
    free(memory->items);
    *memory = (sl_option_memory){0};
}

size_t sl_option_member_size(sl_option_type type) {
    static const size_t sizes[] = {
        [SL_OPTION_STRING] = sizeof(char *),   [SL_OPTION_PATH] = sizeof(char *),
        [SL_OPTION_BOOL] = sizeof(bool),       [SL_OPTION_INTEGER] = sizeof(int64_t),
        [SL_OPTION_BYTES] = sizeof(int64_t),   [SL_OPTION_DURATION] = sizeof(int64_t),
        [SL_OPTION_CHOICE] = sizeof(int32_t),  [SL_OPTION_LIST] = sizeof(sl_strings),
        [SL_OPTION_CHOICES] = sizeof(uint32_t)};
    return (size_t)type < SL_COUNT(sizes) ? sizes[type] : 0;
}

static void *keep(sl_option_memory *memory, void *block) {
    return *SL_PUSH(memory) = block;
}

static sl_status resolve(const sl_option *option, const char *written, const binder *to, value *out,
                         sl_error *err) {
    SL_AUTO(sl_buffer_free) sl_buffer text = {0};
    SL_TRY(sl_provider_expand(written, to->policy, &text, err));
    out->shown = option->flags & SL_OPTION_SECRET ? "[hidden]" : written;
    out->resolved = keep(to->memory, sl_bytes_dup(sl_buffer_bytes(&text)));
    return SL_OK;
}

static bool parse_number(sl_option_type type, const char *text, int64_t *number) {
    if (type == SL_OPTION_BYTES)
        return sl_size_parse(sl_text(text), number);
    if (type == SL_OPTION_DURATION)
        return sl_duration_parse(sl_text(text), number);
    return sl_bytes_to_int64(sl_bytes_trim(sl_text(text)), number);
}

static sl_status read_number(const sl_option *option, value given, int64_t *number, sl_error *err) {
    if (!parse_number(option->type, given.resolved, number))
        return sl_fail(err, SL_FATAL, "\"%s\" is not %s", given.shown,
                       option->type == SL_OPTION_BYTES ? "a size; write one such as \"64MiB\""
                       : option->type == SL_OPTION_DURATION
                           ? "a duration; write a number and its unit, such as \"500ms\", \"30s\" "
                             "or \"5m\""
                           : "a whole number");
    int64_t limit;
    if (option->min != NULL && parse_number(option->type, option->min, &limit) && *number < limit)
        return sl_fail(err, SL_FATAL, "\"%s\" is below the minimum of %s", given.shown,
                       option->min);
    if (option->max != NULL && parse_number(option->type, option->max, &limit) && *number > limit)
        return sl_fail(err, SL_FATAL, "\"%s\" is above the maximum of %s", given.shown,
                       option->max);
    return SL_OK;
}

static int32_t find_choice(const char *const *choices, const char *text) {
    SL_AUTO_FREE char *trimmed = sl_bytes_dup(sl_bytes_trim(sl_text(text)));
    for (int32_t i = 0; choices[i] != NULL; i++)
        if (strcasecmp(choices[i], trimmed) == 0)
            return i;
    return -1;
}

static sl_status read_choice(const sl_option *option, value given, int32_t *index, sl_error *err) {
    *index = find_choice(option->choices, given.resolved);
    if (*index >= 0)
        return SL_OK;
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = given.resolved};
    for (const char *const *choice = option->choices; *choice != NULL; choice++)
        sl_suggestion_offer(&suggestion, *choice);
    return sl_fail(err, SL_FATAL, "\"%s\" is not a choice; %s", given.shown,
                   sl_suggestion_hint(&suggestion));
}

static sl_status read_bool(value given, bool *flag, sl_error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int32_t index = find_choice(words, given.resolved);
    if (index < 0)
        return sl_fail(err, SL_FATAL, "\"%s\" is neither true nor false", given.shown);
    *flag = index % 2 == 1;
    return SL_OK;
}

static bool is_url(const char *text) {
    return strncmp(text + strcspn(text, ":/"), "://", 3) == 0;
}

static sl_status check_path(const sl_option *option, const char *path, const sl_policy *policy,
                            sl_error *err) {
    bool takes_buckets = option->flags & SL_OPTION_OR_BUCKET;
    if (takes_buckets && sl_is_bucket_url(path)) {
        SL_TRY(sl_bucket_url_validate(path, err));
        return sl_policy_permit_bucket(policy, path, err);
    }
    /* Either would be taken for a directory's name, and the output would not be where it is looked
     * for. */
    if (*path == '~' || is_url(path))
        return sl_fail(err, SL_FATAL, "this is not a local path; %s, and ~ is written ${env:HOME}",
                       takes_buckets ? "the only kind of URL is gs://bucket/prefix"
                                     : "URLs are not supported");
    return sl_policy_permit_path(policy, path, err);
}

static sl_status read_scalar(const sl_option *option, value given, void *member,
                             const sl_policy *policy, sl_error *err) {
    switch (option->type) {
    case SL_OPTION_BOOL:
        return read_bool(given, member, err);
    case SL_OPTION_CHOICE:
        return read_choice(option, given, member, err);
    case SL_OPTION_STRING:
    case SL_OPTION_PATH:
        if (*given.resolved == '\0' &&
            (option->type == SL_OPTION_PATH || option->flags & SL_OPTION_REQUIRED))
            return sl_fail(err, SL_FATAL, "must not be empty");
        if (option->type == SL_OPTION_PATH)
            SL_TRY(check_path(option, given.resolved, policy, err));
        if (option->flags & SL_OPTION_GOOGLE_ENDPOINT)
            SL_TRY(sl_policy_permit_endpoint(policy, given.resolved, err));
        *(const char **)member = given.resolved;
        return SL_OK;
    default:
        return read_number(option, given, member, err);
    }
}

static sl_status read_values(const sl_option *option, const value *values, size_t count,
                             void *member, const binder *to, sl_error *err) {
    if (option->type == SL_OPTION_LIST) {
        const char **items = keep(to->memory, sl_alloc(count * sizeof *items));
        for (size_t i = 0; i < count; i++)
            items[i] = values[i].resolved;
        *(sl_strings *)member = (sl_strings){items, count};
        return SL_OK;
    }
    for (size_t i = 0; i < count; i++) {
        int32_t index;
        SL_TRY(read_choice(option, values[i], &index, err));
        *(uint32_t *)member |= 1u << index;
    }
    return SL_OK;
}

static sl_status read_list(const sl_option *option, const sl_string_list *written, void *member,
                           const binder *to, sl_error *err) {
    SL_AUTO_FREE value *values = sl_alloc(written->count * sizeof *values);
    for (size_t i = 0; i < written->count; i++)
        SL_TRY(resolve(option, written->items[i], to, &values[i], err));
    return read_values(option, values, written->count, member, to, err);
}

static sl_string_list split_at_commas(const char *text) {
    sl_string_list items = {0};
    for (sl_bytes rest = sl_text(text), item; sl_bytes_split(&rest, ',', &item);)
        if (sl_bytes_trim(item).size > 0)
            sl_string_list_add(&items, sl_bytes_trim(item));
    return items;
}

/* A single text stands for a list too, with commas between its items. A reference may give several
 * items, except in a secret list: there a comma is more likely part of a password. */
static sl_status read_text(const sl_option *option, const char *written, void *member,
                           const binder *to, sl_error *err) {
    bool is_list = option->type == SL_OPTION_LIST || option->type == SL_OPTION_CHOICES;
    if (is_list && (option->flags & SL_OPTION_SECRET || strstr(written, "${") == NULL)) {
        SL_AUTO(sl_string_list_free) sl_string_list items = split_at_commas(written);
        return read_list(option, &items, member, to, err);
    }
    value given;
    SL_TRY(resolve(option, written, to, &given, err));
    if (!is_list)
        return read_scalar(option, given, member, to->policy, err);

    SL_AUTO(sl_string_list_free) sl_string_list items = split_at_commas(given.resolved);
    SL_AUTO_FREE value *values = sl_alloc(items.count * sizeof *values);
    for (size_t i = 0; i < items.count; i++)
        values[i] = (value){given.shown, keep(to->memory, sl_strdup(items.items[i]))};
    return read_values(option, values, items.count, member, to, err);
}

static sl_status read_option(const sl_option *option, const sl_setting *setting, void *member,
                             const binder *to, sl_error *err) {
    if (setting != NULL && !setting->is_list)
        return read_text(option, setting->values.items[0], member, to, err);
    if (setting != NULL && option->type != SL_OPTION_LIST && option->type != SL_OPTION_CHOICES)
        return sl_fail(err, SL_FATAL, "takes one value, not a list");
    if (setting != NULL)
        return read_list(option, &setting->values, member, to, err);
    if (option->flags & SL_OPTION_REQUIRED)
        return sl_fail(err, SL_FATAL, "missing, and required. %s", option->help);
    if (option->fallback != NULL)
        return read_text(option, option->fallback, member, to, err);
    if (option->type == SL_OPTION_CHOICE)
        *(int32_t *)member = -1;
    return SL_OK;
}

/* The name within a block of pairs, or NULL if the setting is not in that option's. */
static const char *name_in_block(const sl_option *option, const char *setting) {
    size_t length = strlen(option->name);
    bool is_inside = option->flags & SL_OPTION_PAIRS &&
                     strncmp(setting, option->name, length) == 0 && setting[length] == '.';
    return is_inside ? setting + length + 1 : NULL;
}

static sl_status read_block(const sl_option *option, const sl_settings *settings, void *member,
                            const binder *to, sl_error *err) {
    SL_AUTO(sl_string_list_free) sl_string_list pairs = {0};
    for (size_t i = 0; i < settings->all.count; i++) {
        const sl_setting *setting = &settings->all.items[i];
        const char *name = name_in_block(option, setting->name);
        if (name != NULL && setting->is_list)
            return sl_fail(err, SL_FATAL, "%s takes one value, not a list", name);
        if (name != NULL)
            *SL_PUSH(&pairs) = sl_format("%s=%s", name, setting->values.items[0]);
    }
    return read_list(option, &pairs, member, to, err);
}

sl_status sl_option_read(const sl_option *option, void *member, const sl_settings *settings,
                         sl_option_memory *memory, sl_setting_error *err) {
    const sl_setting *setting = sl_settings_find(settings, option->name);
    binder to = {memory, setting != NULL && setting->is_inherited ? NULL : settings->policy};
    bool is_block =
        setting == NULL && option->flags & SL_OPTION_PAIRS && option->type == SL_OPTION_LIST;
    if ((is_block ? read_block(option, settings, member, &to, &err->reason)
                  : read_option(option, setting, member, &to, &err->reason)) != SL_OK)
        return sl_blame_setting(err, option->name);
    return SL_OK;
}

static sl_status check_known(const sl_binding *bindings, size_t binding_count, const char *name,
                             sl_setting_error *err) {
    SL_AUTO(sl_suggestion_free) sl_suggestion suggestion = {.typed = name};
    for (const sl_binding *binding = bindings; binding < bindings + binding_count; binding++) {
        for (size_t i = 0; i < binding->table.count; i++) {
            if (strcmp(binding->table.options[i].name, name) == 0 ||
                name_in_block(&binding->table.options[i], name) != NULL)
                return SL_OK;
            sl_suggestion_offer(&suggestion, binding->table.options[i].name);
        }
    }
    return sl_fail_setting(err, name, "unknown setting; %s", sl_suggestion_hint(&suggestion));
}

sl_status sl_settings_bind(const sl_binding *bindings, size_t binding_count,
                           const sl_settings *settings, sl_option_memory *memory,
                           sl_setting_error *err) {
    /* Unknown names come first: a misspelt setting explains a missing one. */
    SL_FOR_EACH (setting, &settings->all)
        SL_TRY(check_known(bindings, binding_count, setting->name, err));
    for (const sl_binding *binding = bindings; binding < bindings + binding_count; binding++) {
        for (size_t i = 0; i < binding->table.count; i++) {
            const sl_option *option = &binding->table.options[i];
            void *member = (char *)binding->config + option->offset;
            SL_TRY(sl_option_read(option, member, settings, memory, err));
        }
    }
    return SL_OK;
}

sl_status sl_options_bind(const sl_binding *bindings, size_t binding_count,
                          const sl_settings *settings, sl_option_memory *memory, sl_error *err) {
    sl_setting_error problem;
    sl_status status = sl_settings_bind(bindings, binding_count, settings, memory, &problem);
    return status == SL_OK ? SL_OK : sl_setting_error_format(&problem, err);
}

sl_status sl_option_bind(const sl_option *option, void *config, const sl_settings *settings,
                         sl_option_memory *memory, sl_error *err) {
    sl_setting_error problem;
    void *member = (char *)config + option->offset;
    sl_status status = sl_option_read(option, member, settings, memory, &problem);
    return status == SL_OK ? SL_OK : sl_setting_error_format(&problem, err);
}

const sl_option *sl_option_find(sl_option_table table, const char *name) {
    for (size_t i = 0; i < table.count; i++)
        if (strcmp(table.options[i].name, name) == 0)
            return &table.options[i];
    return NULL;
}

static bool same_value(sl_option_type type, const void *a, const void *b) {
    if (type == SL_OPTION_STRING || type == SL_OPTION_PATH)
        return sl_same_text(*(const char *const *)a, *(const char *const *)b);
    if (type != SL_OPTION_LIST)
        return memcmp(a, b, sl_option_member_size(type)) == 0;
    const sl_strings *left = a, *right = b;
    for (size_t i = 0; left->count == right->count && i < left->count; i++)
        if (!sl_same_text(left->items[i], right->items[i]))
            return false;
    return left->count == right->count;
}

bool sl_options_equal(sl_option_table table, const void *a, const void *b) {
    for (const sl_option *option = table.options; table.count-- > 0; option++)
        if (!same_value(option->type, (const char *)a + option->offset,
                        (const char *)b + option->offset))
            return false;
    return true;
}

bool sl_option_is_default(const sl_option *option, const void *config) {
    SL_AUTO(sl_option_memory_free) sl_option_memory memory = {0};
    sl_option_value unset = {0};
    sl_setting_error ignored;
    return sl_option_read(option, &unset, &(sl_settings){0}, &memory, &ignored) == SL_OK &&
           same_value(option->type, &unset, (const char *)config + option->offset);
}
