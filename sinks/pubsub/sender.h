/* The thread that publishes what is in a queue, so that messages and retries go out whether or
 * not the host is calling the sink. */
#pragma once

#include "base/os/thread.h"
#include "send_queue.h"
#include "service.h"

/* What the host's thread and the sender share. */
typedef struct shared_queue {
    sl_monitor monitor; /* Guards the rest. The sender notifies it whenever a request has ended. */
    send_queue queue;
    sl_error failure; /* Once its status is not SL_OK, nothing more is sent. */
    bool closing;
} shared_queue;

typedef struct queue_sender queue_sender;

/* The arguments must outlive the sender, and the service is its alone until then. */
queue_sender *sender_start(pubsub_context context, shared_queue *shared,
                           sl_google_service *service);
/* Has the sender look at the queue again. Thread: any. */
void sender_wake(queue_sender *sender);
/* Abandons the requests in flight, joins the thread and frees the sender. */
void sender_stop(queue_sender *sender);
