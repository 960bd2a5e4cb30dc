/* What can be told of the topics that a pattern makes. A pattern is a sink's `topic`, with
 * placeholders such as {route}, or the replacement of a rewrite, with groups such as $1 and
 * ${name}. No I/O. Thread: any. */
#pragma once

#include "base/bytes.h"

/* Whether a route decides both how the name starts and how it ends, and so could name a topic that
 * is not for events. Any group may hold a route. */
bool sl_topic_pattern_is_open(const char *pattern);
/* The pattern for fnmatch, with * for each placeholder and group. Owns: the caller. */
char *sl_topic_pattern_glob(const char *pattern);
/* The replacement in a valid "REGEX => REPLACEMENT". Owns: the caller. */
char *sl_topic_pattern_of_rewrite(const char *rewrite);

bool sl_topic_is_among(sl_strings topics, const char *topic);
