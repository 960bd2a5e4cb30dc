/* What a writer must still know after the host has closed it and opened it again. It is kept for
 * the life of the process: a few words for each writer, and for each topic that refused a batch.
 * Thread: any for the functions, since a cluster opens a writer a second time to fence it. The
 * other members belong to the sink that writes. */
#pragma once

#include "rules/config.h"
#include "rules/overrun.h"
#include "rules/size_limits.h"

/* A limit can be raised and a delay can pass, so what was learned of them lapses. */
enum { LEARNED_LIFE_MS = 10 * 60 * 1000 };

typedef struct learned_size {
    char *topic;
    size_limits limits;
    int64_t until_ms;
} learned_size;

typedef struct learned_limits {
    char claim[33]; /* What this process wrote to claim the writer's name; empty if nothing. */
    int64_t hurry_until_ms; /* A transaction was left open too long: commit after every write. */
    overrun_count overruns;
    SL_VECTOR(learned_size) sizes;
} learned_limits;

/* Owns: never freed. */
learned_limits *learned_limits_of(const kafka_context *context);

void learned_limits_set_sizes(learned_limits *learned, const char *topic, size_limits limits,
                              int64_t now_ms);
/* False if nothing was learned of the topic, or it has lapsed. */
bool learned_limits_find_sizes(const learned_limits *learned, const char *topic, int64_t now_ms,
                               size_limits *limits);
void learned_limits_forget_sizes(learned_limits *learned);
