#include "order_model.h"

#include <inttypes.h>

#include "support.h"

static size_t transaction_of(model_message change) {
    return change.key % 2;
}

void model_order_add_id(sl_buffer *out, model_message change) {
    sl_buffer_printf(out, ":%zu:%zu%08zu::", transaction_of(change), change.key,
                     change.row.version);
}

static bool comes_before(model_message a, model_message b) {
    if (a.time != b.time)
        return a.time < b.time;
    if (transaction_of(a) != transaction_of(b))
        return transaction_of(a) < transaction_of(b);
    return a.key != b.key ? a.key < b.key : a.row.version < b.row.version;
}

static bool is_between_transactions(const model_order *order) {
    return order->last_place.index + 1 >= order->last_place.count;
}

static void take_row(model_order *order, model_message row, sl_transaction_place place) {
    require(place.count == 0 && is_between_transactions(order), "split: a row in a transaction");
    require(row.time >= order->last.time, "reordered: a row of %" PRId64 " came after %" PRId64,
            row.time, order->last.time);
    order->after_rows = SL_MAX(order->after_rows, row.time + 1);
}

void model_order_take(model_order *order, model_message message, sl_transaction_place place) {
    if (message.kind != MESSAGE_CHANGE) {
        take_row(order, message, place);
        return;
    }
    require(comes_before(order->last, message) && message.time >= order->after_rows,
            "reordered: a change of key %zu at %" PRId64, message.key, message.time);
    bool goes_on = order->last_place.count > 0 && message.time == order->last.time &&
                   transaction_of(message) == transaction_of(order->last);
    require(goes_on ? place.index == order->last_place.index + 1 &&
                          place.count == order->last_place.count
                    : place.index == 0 && is_between_transactions(order),
            "miscounted: change %" PRIu32 " of %" PRIu32, place.index, place.count);
    require(place.index < place.count, "miscounted: a transaction has more changes than it says");
    order->last = message;
    order->last_place = place;
}

void model_order_check_commit(const model_order *order, const model_sink *sink) {
    require(is_between_transactions(order), "split: a commit within a transaction");
    if (order->last_place.count > 0)
        model_sink_check_has_all_before(sink, order->last.time + 1);
}
