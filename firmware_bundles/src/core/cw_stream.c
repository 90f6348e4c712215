/* Buffered plain text over the connection, and the JSON that the workloads move. */
#include "cw_core.h"

const CwSetting CW_STREAM_SETTINGS[] = {
    CW_SETTING_CA,          CW_SETTING_CERTIFICATE, CW_SETTING_KEEP_ALIVE, CW_SETTING_PAYLOAD_BYTES,
    CW_SETTING_PRIVATE_KEY, CW_SETTING_SUITE,       CW_SETTINGS_END};

enum { CHECKED_BYTES = 1024 };

static struct Stream {
    CwOpening opening;
    bool secure, open;
    size_t in_size, in_used, out_size;
    uint8_t in[256], out[1400];
} *stream;

int cw_stream_prepare(CwOpening opening) {
    stream = cw_calloc(1, sizeof *stream);
    if (stream == NULL) {
        return -1;
    }
    stream->opening = opening;
    stream->secure = cw_number(CW_SETTING_SUITE) != 0;
    if (stream->secure) {
        CW_TRY(cw_tls_prepare(opening == CW_ACCEPT, opening == CW_DATAGRAM));
    }
    return opening == CW_ACCEPT ? cw_net_listen() : 0;
}

size_t cw_credential_bytes(void) {
    return cw_bytes(CW_SETTING_CERTIFICATE).size + cw_bytes(CW_SETTING_PRIVATE_KEY).size +
           cw_bytes(CW_SETTING_CA).size;
}

int cw_stream_begin(void) {
    const bool fresh = !stream->open;
    const CwPhase first = fresh && stream->secure ? CW_HELLO : CW_TRANSFER;
    stream->open = true;
    if (stream->opening == CW_ACCEPT) {
        /* A server's transaction runs from the client's first packet, or byte on the wire. */
        CW_TRY(fresh ? cw_net_open(CW_ACCEPT) : 0);
        CW_TRY(fresh && cw_board.wifi ? 0 : cw_net_await(0));
        cw_measure_begin(first);
        cw_sleep_begun();
    } else {
        cw_measure_begin(first);
        cw_sleep_begun();
        CW_TRY(fresh ? cw_net_open(stream->opening) : 0);
    }
    CW_TRY(fresh && stream->secure ? cw_tls_handshake() : 0);
    if (stream->opening == CW_ACCEPT && cw_number(CW_SETTING_SUITE) >> 8U == CW_TLS13_SUITES) {
        cw_net_expect_no_answer(); /* The request has crossed the server's ticket. */
    }
    cw_phase(CW_TRANSFER);
    return fresh;
}

int cw_get_or_end(void) {
    if (stream->in_used == stream->in_size) {
        const int count = stream->secure ? cw_tls_receive(stream->in, sizeof stream->in)
                                         : cw_net_receive(stream->in, sizeof stream->in, 0);
        if (count <= 0) {
            return count == 0 ? CW_CLOSED : -1;
        }
        stream->in_size = (size_t)count;
        stream->in_used = 0;
    }
    return stream->in[stream->in_used++];
}

int cw_get(void) {
    const int byte = cw_get_or_end();
    return byte == CW_CLOSED ? cw_fail("closed", "the peer closed the connection") : byte;
}

int cw_flush(void) {
    const size_t size = stream->out_size;
    stream->out_size = 0;
    return stream->secure ? cw_tls_send(stream->out, size) : cw_net_send(stream->out, size);
}

static int put_byte(uint8_t byte) {
    CW_TRY(stream->out_size == sizeof stream->out ? cw_flush() : 0);
    stream->out[stream->out_size++] = byte;
    return 0;
}

int cw_put(const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        CW_TRY(put_byte(((const uint8_t *)data)[i]));
    }
    return 0;
}

int cw_put_text(const char *text) { return cw_put(text, strlen(text)); }

static void disconnect(bool politely) {
    cw_tls_close(politely);
    if (politely) {
        cw_net_flush(true);
    }
    cw_net_close();
    stream->open = false;
    stream->in_size = stream->in_used = stream->out_size = 0;
}

void cw_stream_end(bool succeeded) {
    if (!succeeded || cw_number(CW_SETTING_KEEP_ALIVE) == 0) {
        cw_phase(CW_CLOSE);
        disconnect(succeeded);
    } else {
        cw_net_flush(false);
    }
}

void cw_stream_release(void) {
    if (stream != NULL) {
        disconnect(false);
        cw_port_net_unlisten();
        cw_tls_release();
        cw_free(stream);
        stream = NULL;
    }
}

uint8_t cw_json_byte(size_t index, size_t size) {
    static const char HEAD[] = "{\"data\":\"";
    static const size_t HEAD_SIZE = sizeof HEAD - 1;
    if (size < HEAD_SIZE + 2) {
        return '1';
    }
    if (index < HEAD_SIZE) {
        return (uint8_t)HEAD[index];
    }
    if (index + 2 >= size) {
        return index + 2 == size ? '"' : '}';
    }
    return (uint8_t)('a' + ((index - HEAD_SIZE) % 26));
}

int cw_put_json(size_t start, size_t end, size_t size) {
    for (size_t i = start; i < end; i++) {
        CW_TRY(put_byte(cw_json_byte(i, size)));
    }
    return 0;
}

/* The check is no part of a product, and would cost a download about as much as decrypting it. So
 * past the start, only the first byte of each piece is compared, which shows a loss or a repeat. */
int cw_expect_json(size_t start, size_t end, size_t size) {
    for (size_t i = start; i < end; i++) {
        if (cw_get() != cw_json_byte(i, size)) {
            return cw_fail("protocol", "the echo differs from what was sent");
        }
        if (i - start >= CHECKED_BYTES) {
            const size_t rest = cw_min(stream->in_size - stream->in_used, end - i - 1);
            stream->in_used += rest;
            i += rest;
        }
    }
    return 0;
}

int cw_datagram_echo(void) {
    enum { RECORD_BYTES = 900 };
    const size_t size = cw_number(CW_SETTING_PAYLOAD_BYTES);
    CW_TRY(cw_stream_begin() < 0);
    for (size_t start = 0; start < size; start += RECORD_BYTES) {
        const size_t end = cw_min(start + RECORD_BYTES, size);
        CW_TRY(cw_put_json(start, end, size) || cw_flush() || cw_expect_json(start, end, size));
    }
    return 0;
}
