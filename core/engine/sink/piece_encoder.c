#include "engine/sink/piece_encoder.h"

struct sl_piece_encoder {
    sl_encoder *encoder;
    size_t piece_bytes;
};

sl_piece_encoder *sl_piece_encoder_new(const sl_batch_builder_setup *setup,
                                       const sl_sink_config *sink, size_t piece_bytes) {
    sl_piece_encoder *self = sl_alloc(sizeof *self);
    *self = (sl_piece_encoder){sl_batch_builder_new_encoder(setup, sink), piece_bytes};
    return self;
}

void sl_piece_encoder_free(sl_piece_encoder *self) {
    sl_encoder_free(&self->encoder);
    free(self);
}

static void free_piece(sl_record_batch **piece) {
    sl_record_batch_free(*piece);
}

static void free_outputs(sl_outputs *outputs) {
    free(outputs->items);
}

static sl_status take_remainder(sl_piece_encoder *self, const sl_encoded *stand_in,
                                sl_piece_taker *take, void *context, sl_error *err) {
    SL_AUTO(free_piece) sl_record_batch *piece = sl_record_batch_new(1);
    SL_AUTO(free_outputs) sl_outputs outputs = {0};
    sl_encoded_list *records = &piece->sinks[0];
    for (sl_remainder rest = stand_in->remainder; !sl_remainder_is_empty(rest);) {
        piece->bytes.size = records->count = outputs.count = 0;
        SL_TRY(sl_encoder_add_piece(self->encoder, &rest, self->piece_bytes, &piece->bytes,
                                    &outputs, err));
        sl_encoded_list_add(records, &outputs, stand_in->table, rest.record, stand_in->event);
        SL_TRY(take(context, piece, records, err));
    }
    return SL_OK;
}

sl_status sl_piece_encoder_expand(sl_piece_encoder *self, const sl_record_batch *batch,
                                  sl_encoded *records, size_t count, sl_piece_taker *take,
                                  void *context, sl_error *err) {
    if (count == 0)
        return SL_OK;
    sl_encoded_list encoded = {.items = records};
    for (size_t i = 0; batch->kept.count > 0 && i < count; i++) {
        if (!records[i].is_remainder)
            continue;
        encoded.count = (size_t)(records + i - encoded.items);
        SL_TRY(take(context, batch, &encoded, err));
        SL_TRY(take_remainder(self, &records[i], take, context, err));
        encoded.items = records + i + 1;
    }
    encoded.count = (size_t)(records + count - encoded.items);
    return take(context, batch, &encoded, err);
}
