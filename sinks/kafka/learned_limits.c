#include "learned_limits.h"

#include <pthread.h>

#include "base/map.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sl_map by_writer;

writer_lessons *lessons_of(const kafka_site *site) {
    char *key = sl_format("%s %s %s", site->writer, site->config->checkpoint_topic,
                          site->config->bootstrap_servers);
    pthread_mutex_lock(&mutex);
    writer_lessons *lessons = sl_map_get(&by_writer, sl_text(key));
    if (lessons == NULL) {
        lessons = sl_alloc(sizeof *lessons);
        sl_map_add(&by_writer, sl_text(key), lessons);
    } else {
        free(key);
    }
    pthread_mutex_unlock(&mutex);
    return lessons;
}

static size_lesson *find(const writer_lessons *lessons, const char *topic) {
    SL_FOR_EACH (lesson, &lessons->sizes)
        if (strcmp(lesson->topic, topic) == 0)
            return lesson;
    return NULL;
}

void lessons_learn_sizes(writer_lessons *lessons, const char *topic, size_limits limits,
                         int64_t now_ms) {
    pthread_mutex_lock(&mutex);
    size_lesson *lesson = find(lessons, topic);
    if (lesson == NULL) {
        lesson = SL_PUSH(&lessons->sizes);
        lesson->topic = sl_strdup(topic);
    }
    lesson->limits = limits;
    lesson->until_ms = now_ms + LESSON_LIFE_MS;
    pthread_mutex_unlock(&mutex);
}

bool lessons_find_sizes(const writer_lessons *lessons, const char *topic, int64_t now_ms,
                        size_limits *limits) {
    pthread_mutex_lock(&mutex);
    const size_lesson *lesson = find(lessons, topic);
    bool holds = lesson != NULL && now_ms < lesson->until_ms;
    if (holds)
        *limits = lesson->limits;
    pthread_mutex_unlock(&mutex);
    return holds;
}

void lessons_forget_sizes(writer_lessons *lessons) {
    pthread_mutex_lock(&mutex);
    SL_FOR_EACH (lesson, &lessons->sizes)
        free(lesson->topic);
    lessons->sizes.count = 0;
    pthread_mutex_unlock(&mutex);
}
