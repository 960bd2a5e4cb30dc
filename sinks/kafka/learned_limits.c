#include "learned_limits.h"

#include <pthread.h>

#include "base/map.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sl_map by_writer;

learned_limits *learned_limits_of(const kafka_context *context) {
    char *key = sl_format("%s %s %s", context->writer, context->config->checkpoint_topic,
                          context->config->bootstrap_servers);
    pthread_mutex_lock(&mutex);
    learned_limits *learned = sl_map_get(&by_writer, sl_text(key));
    if (learned == NULL) {
        learned = sl_alloc(sizeof *learned);
        sl_map_add(&by_writer, sl_text(key), learned);
    } else {
        free(key);
    }
    pthread_mutex_unlock(&mutex);
    return learned;
}

static learned_size *find(const learned_limits *learned, const char *topic) {
    SL_FOR_EACH (entry, &learned->sizes)
        if (strcmp(entry->topic, topic) == 0)
            return entry;
    return NULL;
}

void learned_limits_set_sizes(learned_limits *learned, const char *topic, size_limits limits,
                              int64_t now_ms) {
    pthread_mutex_lock(&mutex);
    learned_size *entry = find(learned, topic);
    if (entry == NULL) {
        entry = SL_PUSH(&learned->sizes);
        entry->topic = sl_strdup(topic);
    }
    entry->limits = limits;
    entry->until_ms = now_ms + LEARNED_LIFE_MS;
    pthread_mutex_unlock(&mutex);
}

bool learned_limits_find_sizes(const learned_limits *learned, const char *topic, int64_t now_ms,
                               size_limits *limits) {
    pthread_mutex_lock(&mutex);
    const learned_size *entry = find(learned, topic);
    bool holds = entry != NULL && now_ms < entry->until_ms;
    if (holds)
        *limits = entry->limits;
    pthread_mutex_unlock(&mutex);
    return holds;
}

void learned_limits_forget_sizes(learned_limits *learned) {
    pthread_mutex_lock(&mutex);
    SL_FOR_EACH (entry, &learned->sizes)
        free(entry->topic);
    learned->sizes.count = 0;
    pthread_mutex_unlock(&mutex);
}
