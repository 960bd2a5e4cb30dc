/* The status page: the files of admin/ui, compiled in. */
#include "admin/routes/routes.h"

static const unsigned char html[] = {
#include "index.html.inc"
};
static const unsigned char js[] = {
#include "app.js.inc"
};
static const unsigned char css[] = {
#include "app.css.inc"
};

static const struct {
    const char *name, *content_type;
    sl_bytes content;
} files[] = {{"", "text/html; charset=utf-8", {(const char *)html, sizeof html}},
             {"app.js", "text/javascript; charset=utf-8", {(const char *)js, sizeof js}},
             {"app.css", "text/css; charset=utf-8", {(const char *)css, sizeof css}}};

void sl_get_ui(const sl_request *request, sl_reply *reply) {
    for (size_t i = 0; i < SL_COUNT(files); i++) {
        if (strcmp(files[i].name, request->name) == 0) {
            reply->status = 200;
            reply->content_type = files[i].content_type;
            sl_buffer_add(&reply->body, files[i].content);
            return;
        }
    }
    sl_reply_error(reply, 404, "HTTP 404 Not Found");
}
