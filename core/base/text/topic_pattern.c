#include "base/text/topic_pattern.h"

#include "base/text/regex.h"

/* The size of the placeholder, the group or the character that the text starts with. */
static size_t part_size(const char *text) {
    if (text[0] == '{' || (text[0] == '$' && text[1] == '{'))
        return SL_MIN(strcspn(text, "}") + 1, strlen(text));
    return text[0] == '$' ? 1 + strspn(text + 1, "0123456789") : 1;
}

static bool may_be_route(const char *part) {
    return *part == '$' || sl_bytes_start_with(sl_text(part), SL_LITERAL("{route}"));
}

bool sl_topic_pattern_is_open(const char *pattern) {
    const char *last = pattern;
    for (const char *part = pattern; *part != '\0'; part += part_size(part))
        last = part;
    return may_be_route(pattern) && may_be_route(last);
}

char *sl_topic_pattern_glob(const char *pattern) {
    sl_buffer glob = {0};
    for (const char *part = pattern; *part != '\0'; part += part_size(part))
        sl_buffer_add_char(&glob, (char)(*part == '$' || *part == '{' ? '*' : *part));
    return sl_buffer_text(&glob);
}

char *sl_topic_pattern_of_rewrite(const char *rewrite) {
    for (const char *arrow; (arrow = strstr(rewrite, SL_REWRITE_ARROW)) != NULL;)
        rewrite = arrow + strlen(SL_REWRITE_ARROW);
    return sl_bytes_dup(sl_bytes_trim(sl_text(rewrite)));
}

bool sl_topic_is_among(sl_strings topics, const char *topic) {
    for (size_t i = 0; i < topics.count; i++)
        if (strcmp(topics.items[i], topic) == 0)
            return true;
    return false;
}
