/* Frames on the serial link: COBS between zero bytes, with a CRC-16. */
#include "cw_core.h"

enum { OVERHEAD = 4, COBS_BLOCK = 254 };

uint8_t cw_tag;

static struct {
    uint8_t bytes[CW_MAX_BODY + OVERHEAD];
    size_t size, last_size;
    uint8_t left; /* bytes until the next COBS code */
    bool zero_due, begun, too_long, repeat;
} in;

static struct {
    uint8_t bytes[64];
    size_t size, used;
} unread;

static uint16_t crc_add(uint16_t crc, uint8_t byte) {
    uint8_t x = (uint8_t)((crc >> 8U) ^ byte);
    x ^= (uint8_t)(x >> 4U);
    return (uint16_t)(((unsigned)crc << 8U) ^ ((unsigned)x << 12U) ^ ((unsigned)x << 5U) ^ x);
}

static uint16_t crc_of(uint16_t crc, const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        crc = crc_add(crc, data[i]);
    }
    return crc;
}

static void keep(uint8_t byte) {
    if (in.size == sizeof in.bytes) {
        in.too_long = true;
    } else {
        in.bytes[in.size++] = byte;
    }
}

static CwPolled describe(CwFrame *frame) {
    *frame = (CwFrame){in.bytes[0], in.bytes[1], {in.bytes + 2, in.last_size - OVERHEAD}};
    return CW_FRAME;
}

static CwPolled end_frame(CwFrame *frame) {
    const bool whole = in.size >= OVERHEAD && in.left == 0 && !in.too_long &&
                       crc_of(0xFFFF, in.bytes, in.size) == 0;
    in.last_size = in.size;
    in.size = 0;
    in.left = 0;
    in.zero_due = in.begun = in.too_long = false;
    return whole ? describe(frame) : CW_DAMAGED_FRAME;
}

CwPolled cw_frame_poll(CwFrame *frame) {
    if (in.repeat) {
        in.repeat = false;
        return describe(frame);
    }
    for (;;) {
        if (unread.used == unread.size) {
            unread.used = 0;
            unread.size = cw_port_read(unread.bytes, sizeof unread.bytes);
            if (unread.size == 0) {
                return CW_NO_FRAME;
            }
        }
        const uint8_t byte = unread.bytes[unread.used++];
        if (byte == 0) {
            if (in.begun) {
                return end_frame(frame);
            }
        } else if (in.left > 0) {
            keep(byte);
            in.left--;
        } else {
            if (in.zero_due) {
                keep(0);
            }
            in.begun = true;
            in.left = (uint8_t)(byte - 1);
            in.zero_due = byte != COBS_BLOCK + 1;
        }
    }
}

void cw_frame_put_back(void) { in.repeat = true; }

/* Blocks gather here, so that the port sees few, large writes. */
static struct {
    uint8_t bytes[2 * (COBS_BLOCK + 2)];
    size_t size, code_at;
} out;

static void end_block(void) {
    out.bytes[out.code_at] = (uint8_t)(out.size - out.code_at);
    if (out.size > COBS_BLOCK) {
        cw_port_write(out.bytes, out.size);
        out.size = 0;
    }
    out.code_at = out.size++;
}

static void encode(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (data[i] != 0) {
            out.bytes[out.size++] = data[i];
        }
        if (data[i] == 0 || out.size - out.code_at > COBS_BLOCK) {
            end_block();
        }
    }
}

void cw_frame_send(uint8_t type, const void *body, size_t size) {
    const uint8_t head[2] = {type, cw_tag};
    const uint16_t crc = crc_of(crc_of(0xFFFF, head, 2), body, size);
    const uint8_t tail[2] = {(uint8_t)(crc >> 8U), (uint8_t)crc};
    out.bytes[0] = 0;
    out.code_at = 1;
    out.size = 2;
    encode(head, 2);
    encode(body, size);
    encode(tail, 2);
    out.bytes[out.code_at] = (uint8_t)(out.size - out.code_at);
    out.bytes[out.size++] = 0;
    cw_port_write(out.bytes, out.size);
}
