/* The thread that publishes what is in an outbox, so that messages and retries go out whether or
 * not the host is calling the sink. */
#pragma once

#include "base/os/thread.h"
#include "outbox.h"
#include "service.h"

/* What the host's thread and the sender share. */
typedef struct shared_outbox {
    sl_monitor monitor; /* Guards the rest. The sender notifies it whenever a request has ended. */
    message_outbox outbox;
    sl_error failure; /* Once its status is not SL_OK, nothing more is sent. */
    bool closing;
} shared_outbox;

typedef struct outbox_sender outbox_sender;

/* Both arguments must outlive the sender, and the service is its alone until then. */
outbox_sender *sender_start(shared_outbox *shared, pubsub_service *service);
/* Has the sender look at the outbox again. Thread: any. */
void sender_wake(outbox_sender *sender);
/* Abandons the requests in flight, joins the thread and frees the sender. */
void sender_stop(outbox_sender *sender);
