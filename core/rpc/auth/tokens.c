#include "rpc/auth/tokens.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/os/thread.h"
#include "base/text/quantity.h"
#include "rpc/auth/discovery.h"
#include "rpc/auth/renewal.h"

enum { CANCEL_CHECK_MS = 50 };

typedef struct keeper {
    char *path, *json; /* Both NULL for Application Default Credentials. Constant. */
    pthread_t thread;

    size_t holds; /* Only on a text. */
    bool stopping;
    sl_renewal renewal;
    sl_token token;
    sl_error failure; /* Of the latest fetch; its status is SL_OK if that succeeded. */
    bool fetching;
    char *origin; /* NULL until the first token. Only the keeper's thread writes it. */
} keeper;

static struct {
    sl_monitor monitor; /* Guards the rest and the keepers. It is never held during a fetch. */
    keeper *keepers[SL_TOKENS_MAX_CREDENTIALS];
    size_t count;
    bool outwaits_metadata_server;
} cache;

/* A keeper's thread ---------------------------------------------------------------------------*/

static _Thread_local const keeper *own_keeper;

static bool is_running(void *unused) {
    (void)unused;
    SL_LOCKED(&cache.monitor);
    return !own_keeper->stopping;
}

/* False once the keeper is stopping. */
static bool begin_fetch_when_due(keeper *self) {
    SL_LOCKED(&cache.monitor);
    while (!self->stopping && sl_clock_ms() < self->renewal.due_ms)
        sl_monitor_wait(&cache.monitor, self->renewal.due_ms);
    self->fetching = !self->stopping;
    return self->fetching;
}

/* Returns whether this is worth a log line: the first token, another account's, or the end of an
 * outage. */
static bool store_grant(keeper *self, const sl_grant *grant, const sl_origin *origin,
                        int64_t asked_ms) {
    SL_LOCKED(&cache.monitor);
    bool is_notable = self->origin == NULL || self->failure.status != SL_OK ||
                      strcmp(self->token.principal, grant->token.principal) != 0;
    int64_t now_ms = sl_clock_ms();
    sl_renewal_granted(&self->renewal, asked_ms, grant->lifetime_ms, now_ms);
    self->token = grant->token;
    self->token.expires_ms =
        sl_clock_wall() / SL_MILLISECOND + (asked_ms + grant->lifetime_ms - now_ms);
    if (self->origin == NULL)
        self->origin = sl_strdup(origin->description);
    self->failure.status = SL_OK;
    self->fetching = false;
    sl_monitor_notify(&cache.monitor);
    return is_notable;
}

/* Returns how much longer the cached token can be used. */
static int64_t store_failure(keeper *self, const sl_error *failure) {
    SL_LOCKED(&cache.monitor);
    int64_t now_ms = sl_clock_ms();
    sl_renewal_failed(&self->renewal, now_ms);
    self->failure = *failure;
    self->fetching = false;
    sl_monitor_notify(&cache.monitor);
    return self->renewal.usable_until_ms - now_ms;
}

static void log_grant(const sl_grant *grant, const sl_origin *origin, bool is_notable) {
    const char *principal = grant->token.principal;
    sl_log(NULL, is_notable ? SL_LOG_INFO : SL_LOG_DEBUG,
           "got a Google token%s%s, good for %s, with credentials from %s",
           *principal != '\0' ? " for " : "", principal,
           sl_duration_format(grant->lifetime_ms).text, origin->description);
}

static void log_failed_renewal(const sl_error *failure, int64_t left_ms) {
    if (left_ms > 0)
        sl_log(NULL, SL_LOG_WARN, "%s; trying again, while the current token lasts another %s",
               failure->message, sl_duration_format(left_ms).text);
    else if (failure->status == SL_RETRY)
        sl_log(NULL, SL_LOG_WARN, "%s; trying again, and new calls to Google wait for a token",
               failure->message);
}

static sl_status fetch(keeper *self, sl_origin *origin, sl_error *err) {
    if (origin->description == NULL &&
        sl_discovery_find(self->path, self->json, is_running, origin, err) != SL_OK)
        return err->status = cache.outwaits_metadata_server ? err->status : SL_FATAL;
    sl_grant grant = {0};
    int64_t asked_ms = sl_clock_ms();
    SL_TRY(sl_discovery_fetch(origin, is_running, &grant, err));
    if (sl_clock_ms() - asked_ms >= grant.lifetime_ms)
        return sl_fail(err, SL_RETRY, "Google credentials from %s: the token expired on its way",
                       origin->description);
    log_grant(&grant, origin, store_grant(self, &grant, origin, asked_ms));
    return SL_OK;
}

static void *keep_token_fresh(void *argument) {
    keeper *self = argument;
    own_keeper = self;
    SL_AUTO(sl_origin_free) sl_origin origin = {0};
    while (begin_fetch_when_due(self)) {
        sl_error err;
        if (fetch(self, &origin, &err) == SL_OK)
            continue;
        int64_t left_ms = store_failure(self, &err);
        /* An origin that has worked is kept, so that a missing file cannot change the account.
         * Until then, whoever asked for the token reports the failure. */
        if (self->origin == NULL)
            sl_origin_free(&origin);
        else if (is_running(NULL))
            log_failed_renewal(&err, left_ms);
    }
    return NULL;
}

/* Those who ask -------------------------------------------------------------------------------*/

/* cache.count if it has no keeper. Requires the lock. */
static size_t place_of(const sl_token_request *request) {
    size_t i = 0;
    while (i < cache.count && !(sl_same_text(cache.keepers[i]->path, request->credentials) &&
                                sl_same_text(cache.keepers[i]->json, request->credentials_json)))
        i++;
    return i;
}

static keeper *start_keeper(const sl_token_request *request) {
    keeper *self = sl_alloc(sizeof *self);
    self->path = request->credentials != NULL ? sl_strdup(request->credentials) : NULL;
    self->json = request->credentials_json != NULL ? sl_strdup(request->credentials_json) : NULL;
    self->renewal = sl_renewal_make();
    self->thread = sl_thread_start("sl-tokens", keep_token_fresh, self);
    return self;
}

/* NULL if there is no room for another. */
static keeper *find_or_start_keeper(const sl_token_request *request, size_t new_holds) {
    SL_LOCKED(&cache.monitor);
    size_t place = place_of(request);
    if (place == SL_TOKENS_MAX_CREDENTIALS)
        return NULL;
    if (place == cache.count)
        cache.keepers[cache.count++] = start_keeper(request);
    cache.keepers[place]->holds += new_holds;
    return cache.keepers[place];
}

static sl_status fail_full(sl_error *err) {
    return sl_fail(err, SL_FATAL,
                   "a worker can use at most %d different Google credentials; share them between "
                   "connectors, or run another worker",
                   SL_TOKENS_MAX_CREDENTIALS);
}

static void reject(keeper *self, const char *access_token) {
    SL_LOCKED(&cache.monitor);
    if (strcmp(access_token, self->token.access_token) != 0)
        return;
    sl_renewal_rejected(&self->renewal, sl_clock_ms());
    sl_monitor_notify(&cache.monitor);
}

static bool is_settled(const keeper *self) {
    return sl_renewal_has_token(&self->renewal, sl_clock_ms()) ||
           (self->failure.status != SL_OK && !self->fetching);
}

static bool settles_soon(const keeper *self) {
    SL_LOCKED(&cache.monitor);
    if (!is_settled(self))
        sl_monitor_wait(&cache.monitor, sl_clock_ms() + CANCEL_CHECK_MS);
    return is_settled(self);
}

static sl_status take(const keeper *self, sl_token *token, sl_error *err) {
    SL_LOCKED(&cache.monitor);
    if (sl_renewal_has_token(&self->renewal, sl_clock_ms())) {
        *token = self->token;
        return SL_OK;
    }
    if (self->failure.status != SL_OK)
        return sl_fail(err, self->failure.status, "%s", self->failure.message);
    return sl_fail(err, SL_RETRY, "a Google token has been asked for, and has not come yet");
}

sl_status sl_tokens_get(const sl_token_request *request, sl_token *token, sl_error *err) {
    keeper *self = find_or_start_keeper(request, 0);
    if (self == NULL)
        return fail_full(err);
    if (request->rejected != NULL)
        reject(self, request->rejected);
    int64_t deadline_ms = sl_clock_ms() + SL_TOKEN_MAX_WAIT_MS;
    for (bool waiting = request->keep_waiting != NULL; waiting && !settles_soon(self);)
        waiting = sl_clock_ms() < deadline_ms && request->keep_waiting(request->context);
    return take(self, token, err);
}

char *sl_tokens_origin(const sl_token_request *request) {
    SL_LOCKED(&cache.monitor);
    size_t place = place_of(request);
    const char *origin = place < cache.count ? cache.keepers[place]->origin : NULL;
    return origin != NULL ? sl_strdup(origin) : NULL;
}

/* Starting and stopping -----------------------------------------------------------------------*/

/* For one that is stopping, and no longer in the cache. */
static void free_keeper(keeper *self) {
    pthread_join(self->thread, NULL);
    free(self->path);
    free(self->json);
    free(self->origin);
    free(self);
}

sl_status sl_tokens_hold(const char *credentials_json, sl_error *err) {
    sl_token_request request = {.credentials_json = credentials_json};
    return find_or_start_keeper(&request, 1) != NULL ? SL_OK : fail_full(err);
}

/* Gives the keeper if that was its last hold, and otherwise NULL. */
static keeper *drop_hold(const char *credentials_json) {
    SL_LOCKED(&cache.monitor);
    size_t place = place_of(&(sl_token_request){.credentials_json = credentials_json});
    SL_ASSERT(place < cache.count);
    keeper *self = cache.keepers[place];
    if (--self->holds > 0)
        return NULL;
    cache.keepers[place] = cache.keepers[--cache.count];
    self->stopping = true;
    sl_monitor_notify(&cache.monitor);
    return self;
}

void sl_tokens_release(const char *credentials_json) {
    keeper *unused = drop_hold(credentials_json);
    if (unused != NULL)
        free_keeper(unused);
}

void sl_tokens_start(void) {
    sl_monitor_init(&cache.monitor);
    cache.outwaits_metadata_server = false;
    json_object_seed(0); /* Before there are threads to race for it. */
}

void sl_tokens_outwait_metadata_server(void) {
    cache.outwaits_metadata_server = true;
}

void sl_tokens_stop(void) {
    sl_monitor_lock(&cache.monitor);
    for (size_t i = 0; i < cache.count; i++)
        cache.keepers[i]->stopping = true;
    sl_monitor_notify(&cache.monitor);
    sl_monitor_unlock(&cache.monitor);
    while (cache.count > 0)
        free_keeper(cache.keepers[--cache.count]);
    sl_monitor_destroy(&cache.monitor);
}
