/* What a writer must still know after the host has closed it and opened it again. It is kept for
 * the life of the process: a few words for each writer, and for each topic that refused a batch.
 * Thread: any for the functions, since a cluster opens a writer a second time to fence it. The
 * other members belong to the sink that writes. */
#pragma once

#include "config.h"
#include "size_limits.h"

/* Limits and stalls change, so what was learned of them lapses. */
enum { LESSON_LIFE_MS = 10 * 60 * 1000 };

typedef struct size_lesson {
    char *topic;
    size_limits limits;
    int64_t until_ms;
} size_lesson;

typedef struct writer_lessons {
    char claim[33]; /* What this process wrote to claim the writer's name; empty if nothing. */
    int64_t hurry_until_ms; /* A transaction was left open too long: commit after every write. */
    SL_VECTOR(size_lesson) sizes;
} writer_lessons;

/* Owns: never freed. */
writer_lessons *lessons_of(const kafka_site *site);

void lessons_learn_sizes(writer_lessons *lessons, const char *topic, size_limits limits,
                         int64_t now_ms);
/* False if there is none that still holds. */
bool lessons_find_sizes(const writer_lessons *lessons, const char *topic, int64_t now_ms,
                        size_limits *limits);
void lessons_forget_sizes(writer_lessons *lessons);
