#include "conversion_queue.h"

#include "base/os/thread.h"
#include "conversion.h"

/* What waits is converted during a stop, so this keeps a stop to seconds. */
enum { MAX_WAITING_BYTES = 256 << 20, MAX_WAITING_FILES = 4096 };

typedef struct file_batch {
    file_note staged;
    uint64_t bytes;
    commit_reach reach; /* Of the last commit that could add to it. */
} file_batch;

struct conversion_queue {
    const writer_context *context;
    sl_parquet_codec codec;
    file_batch waiting, running; /* There is a thread while `running` has files. */

    pthread_t thread;
    atomic_bool is_cancelled, has_ended;
    /* The thread's own, until it is joined. */
    file_note drafts;
    sl_status status;
    sl_error failure;
};

conversion_queue *conversion_queue_new(const writer_context *context, sl_parquet_codec codec) {
    conversion_queue *queue = sl_alloc(sizeof *queue);
    queue->context = context;
    queue->codec = codec;
    return queue;
}

static bool is_running(const conversion_queue *queue) {
    return queue->running.staged.files.count > 0;
}

void conversion_queue_destroy(conversion_queue *queue) {
    atomic_store(&queue->is_cancelled, true);
    if (is_running(queue))
        pthread_join(queue->thread, NULL);
    note_free(&queue->waiting.staged);
    note_free(&queue->running.staged);
    note_free(&queue->drafts);
    free(queue);
}

void conversion_queue_add(conversion_queue *queue, file_note *staged, commit_reach reach) {
    SL_FOR_EACH (file, &staged->files) {
        note_add(&queue->waiting.staged, *file);
        queue->waiting.bytes += file->length;
    }
    queue->waiting.reach = reach;
    note_free(staged);
}

static void *convert_batch(void *argument) {
    conversion_queue *queue = argument;
    queue->status = conversion_run(queue->context, queue->codec, &queue->drafts,
                                   &queue->is_cancelled, &queue->failure);
    atomic_store(&queue->has_ended, true);
    return NULL;
}

static void start_batch(conversion_queue *queue) {
    queue->running = queue->waiting;
    queue->waiting = (file_batch){.reach = queue->running.reach};
    queue->drafts.epoch = queue->context->epoch;
    SL_FOR_EACH (file, &queue->running.staged.files)
        note_add(&queue->drafts, *file);
    queue->thread = sl_thread_start("sl-parquet", convert_batch, queue);
}

static sl_status end_batch(conversion_queue *queue, file_note *sealed, commit_reach *reached,
                           sl_error *err) {
    pthread_join(queue->thread, NULL);
    atomic_store(&queue->has_ended, false);
    note_free(&queue->running.staged);
    if (queue->status != SL_OK) {
        *err = queue->failure;
        return queue->status;
    }
    SL_TRY(conversion_confirm(queue->context, &queue->drafts, err));
    SL_FOR_EACH (file, &queue->drafts.files)
        note_add_sealed(sealed, *file);
    note_free(&queue->drafts);
    *reached = queue->running.reach;
    return SL_OK;
}

sl_status conversion_queue_advance(conversion_queue *queue, file_note *sealed,
                                   commit_reach *reached, sl_error *err) {
    const file_batch *waiting = &queue->waiting;
    bool is_last = waiting->reach.commit.last;
    bool is_full =
        waiting->bytes >= MAX_WAITING_BYTES || waiting->staged.files.count >= MAX_WAITING_FILES;
    if (is_running(queue) && (is_last || is_full || conversion_queue_has_results(queue)))
        SL_TRY(end_batch(queue, sealed, reached, err));
    if (!is_running(queue) && waiting->staged.files.count > 0)
        start_batch(queue);
    if (is_running(queue) && is_last)
        SL_TRY(end_batch(queue, sealed, reached, err));
    if (!is_running(queue))
        *reached = waiting->reach;
    return SL_OK;
}

bool conversion_queue_has_results(const conversion_queue *queue) {
    return atomic_load(&queue->has_ended);
}

void conversion_queue_describe(const conversion_queue *queue, file_note *note) {
    SL_FOR_EACH (file, &queue->running.staged.files)
        *SL_PUSH(&note->files) = *file;
    SL_FOR_EACH (file, &queue->waiting.staged.files)
        *SL_PUSH(&note->files) = *file;
}
