/* The one connection: framed over the serial link, or a socket on Wi-Fi. */
#include "cw_core.h"

const CwSetting CW_NET_SETTINGS[] = {CW_SETTING_ADDRESS, CW_SETTING_PORT, CW_SETTING_TIMEOUT_MS,
                                     CW_SETTINGS_END};

enum { POLL_US = 10000, FLUSH_LIMIT_US = 10000000, WIFI_BUFFER = 1500 };

static struct {
    bool open, ended, datagram;
    bool answer_due; /* something was sent since the last wait */
    bool lapsed;     /* the last wait timed out, so what is sent now only repeats a question */
    CwBytes unread;
    uint8_t *buffer; /* Wi-Fi only: the wire reads from the frame itself */
} net;

static int stopped(void) {
    cw_frame_put_back();
    return cw_fail("stopped", "the host sent a new command");
}

int cw_check_stop(void) {
    CwFrame frame;
    return cw_frame_poll(&frame) == CW_FRAME && cw_is_command(&frame) ? stopped() : 0;
}

/* The host must not send while the board computes, so it is the host that ends a timed wait. */
static void ask(uint32_t limit_ms) {
    const uint64_t times_us[] = {cw_port_time_us(), (uint64_t)limit_ms * 1000};
    uint8_t body[sizeof times_us];
    for (size_t i = 0; net.datagram && i < sizeof body; i++) {
        body[i] = (uint8_t)(times_us[i / 8] >> (8 * (i % 8)));
    }
    cw_frame_send('G', body, net.datagram ? sizeof body : 0);
}

static int pull(uint32_t limit_ms) {
    ask(limit_ms);
    for (;;) {
        CwFrame frame;
        const CwPolled polled = cw_frame_poll(&frame);
        if (polled == CW_NO_FRAME) {
            cw_port_wait(CW_FOREVER);
        } else if (polled == CW_DAMAGED_FRAME) {
            return cw_fail("link", "a frame was damaged");
        } else if (cw_is_command(&frame)) {
            return stopped();
        } else if (frame.tag == cw_tag) {
            net.unread = frame.body;
            net.ended = frame.type == 'C';
            return frame.type == 'T' ? CW_TIMED_OUT : 0;
        }
    }
}

/* Waits a little for the network. Fails once the peer has been silent for too long. */
static int idle(uint64_t since_us) {
    const uint64_t limit_us = (uint64_t)cw_number(CW_SETTING_TIMEOUT_MS) * 1000;
    if (limit_us != 0 && cw_port_time_us() - since_us > limit_us) {
        return cw_fail("timeout", "the peer is silent");
    }
    CW_TRY(cw_check_stop());
    cw_port_wait(POLL_US);
    return 0;
}

static int listen_for_data(uint32_t limit_ms) {
    const uint64_t since_us = cw_port_time_us();
    for (;;) {
        const int count = cw_port_net_receive(net.buffer, WIFI_BUFFER);
        if (count != CW_NET_AGAIN) {
            net.unread = (CwBytes){net.buffer, count > 0 ? (size_t)count : 0};
            net.ended = count <= 0;
            return 0;
        }
        if (limit_ms != 0 && cw_port_time_us() - since_us >= (uint64_t)limit_ms * 1000) {
            return CW_TIMED_OUT;
        }
        CW_TRY(idle(since_us));
    }
}

int cw_net_listen(void) {
    if (!cw_board.wifi) {
        return 0;
    }
    const int port = cw_port_net_listen((uint16_t)cw_number(CW_SETTING_PORT));
    if (port < 0) {
        return cw_fail("link", "the board cannot listen");
    }
    cw_info_number("port", (uint64_t)port);
    return 0;
}

static int look_up(void) {
    static const CwPhase PHASES[] = {[CW_TIME_LOOKUP] = CW_SNTP, [CW_NAME_LOOKUP] = CW_DNS};
    CwLookup due = cw_port_net_lookup();
    if (due == CW_NO_LOOKUP) {
        return 0;
    }
    const CwPhase before = cw_phase(PHASES[due]);
    int result = 0;
    for (; due != CW_NO_LOOKUP && result == 0; due = cw_port_net_lookup()) {
        cw_phase(PHASES[due]);
        cw_port_wait(POLL_US);
        result = cw_check_stop();
    }
    cw_phase(before);
    return result;
}

static int open_socket(CwOpening opening) {
    const CwBytes address = cw_bytes(CW_SETTING_ADDRESS);
    const uint16_t port = (uint16_t)cw_number(CW_SETTING_PORT);
    const uint64_t since_us = cw_port_time_us();
    if (opening != CW_ACCEPT && address.size != 4) {
        return cw_fail("setting", "the peer's address is missing");
    }
    net.buffer = cw_alloc(WIFI_BUFFER);
    CW_TRY(net.buffer == NULL);
    for (;;) {
        const int status = opening == CW_ACCEPT
                               ? cw_port_net_accept()
                               : cw_port_net_connect(address.data, port, opening == CW_DATAGRAM);
        if (status != CW_NET_AGAIN) {
            return status == 0 ? 0 : cw_fail("unreachable", "the connection was refused");
        }
        CW_TRY(idle(since_us));
    }
}

int cw_net_open(CwOpening opening) {
    CW_TRY(cw_board.wifi && opening != CW_ACCEPT ? look_up() : 0);
    const char *const dialling = opening == CW_CONNECT ? "connect" : "datagram";
    const char *const word = opening == CW_ACCEPT ? "accept" : dialling;
    const CwPhase before = cw_phase(cw_board.wifi ? CW_CONNECTING : CW_WAIT);
    int result = 0;
    net.open = true;
    net.datagram = opening == CW_DATAGRAM;
    cw_round_trips += opening == CW_CONNECT || (opening == CW_ACCEPT && cw_board.wifi);
    if (cw_board.wifi) {
        result = open_socket(opening);
    } else {
        cw_frame_send('O', word, strlen(word));
    }
    cw_phase(before);
    return result;
}

void cw_net_expect_no_answer(void) { net.answer_due = false; }

int cw_net_await(uint32_t limit_ms) {
    int result = 0;
    while (result == 0 && net.unread.size == 0 && !net.ended) {
        const CwPhase before = cw_phase(CW_WAIT);
        cw_round_trips += net.answer_due;
        net.answer_due = false;
        result = cw_board.wifi ? listen_for_data(limit_ms) : pull(limit_ms);
        net.lapsed = result == CW_TIMED_OUT;
        cw_phase(before);
    }
    return result;
}

int cw_net_receive(uint8_t *data, size_t size, uint32_t limit_ms) {
    const int result = cw_net_await(limit_ms);
    if (result != 0 || net.ended) {
        return result;
    }
    const size_t count = cw_min(size, net.unread.size);
    memcpy(data, net.unread.data, count);
    net.unread.data += count;
    net.unread.size -= count;
    cw_bytes_received += count;
    return (int)count;
}

static int send_some(const uint8_t *data, size_t size) {
    if (!cw_board.wifi) {
        cw_frame_send('D', data, cw_min(size, CW_MAX_BODY));
        return (int)cw_min(size, CW_MAX_BODY);
    }
    const uint64_t since_us = cw_port_time_us();
    for (;;) {
        const int count = cw_port_net_send(data, size);
        if (count != CW_NET_AGAIN) {
            return count > 0 ? count : cw_fail("closed", "the connection broke");
        }
        CW_TRY(idle(since_us));
    }
}

int cw_net_send(const uint8_t *data, size_t size) {
    const CwPhase before = cw_phase(CW_SEND);
    int count = 0;
    for (size_t done = 0; done < size && count >= 0; done += (size_t)count) {
        count = send_some(data + done, size - done);
    }
    cw_phase(before);
    cw_bytes_sent += size;
    net.answer_due = !net.lapsed;
    return count < 0 ? -1 : 0;
}

void cw_net_flush(bool closing) {
    if (net.buffer == NULL) {
        return;
    }
    const CwPhase before = cw_phase(CW_WAIT);
    const uint64_t end_us = cw_port_time_us() + FLUSH_LIMIT_US;
    cw_round_trips += !net.datagram && (closing || net.answer_due);
    net.answer_due = false;
    while (cw_port_net_flush(closing) == CW_NET_AGAIN && cw_port_time_us() < end_us &&
           cw_check_stop() == 0) {
        cw_port_wait(POLL_US);
    }
    cw_phase(before);
}

void cw_net_close(void) {
    if (net.buffer != NULL) {
        cw_port_net_close();
        cw_port_free(net.buffer);
    } else if (net.open) {
        cw_frame_send('C', "", 0);
    }
    memset(&net, 0, sizeof net);
}
