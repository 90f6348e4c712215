/* wolfSSL as the host's end of a connection, for what the host's OpenSSL cannot do.
 *
 * The host runs it in an emulator as a library, and nothing here is measured. It calls cw_reset
 * with a request, and is called back through one register. See net/tls/emulated.py.
 */
#include <stdlib.h>

#include "bare.h"
#include "cw_core.h"

enum { RAM_BYTES = 1 << 20, HOST = 0x40000000 };
enum { START, SET, PREPARE, HANDSHAKE, READ, WRITE, CLOSE, REPORT };
enum { SEND = 1, RECEIVE, ENTROPY, TIME, LABEL, SECRET }; /* or the type of a frame */

uint32_t cw_round_trips;

static int call_host(uint32_t what, const void *data, size_t size) {
    volatile uintptr_t job[] = {what, (uintptr_t)data, size, 0};
    __asm__ volatile("" : : : "memory");
    REGISTER(HOST) = (uintptr_t)job;
    __asm__ volatile("" : : : "memory");
    return (int)job[3];
}

void *cw_alloc(size_t size) { return malloc(size); }
void *cw_calloc(size_t count, size_t size) { return calloc(count, size); }
void cw_free(void *block) { free(block); }
CwPhase cw_phase(CwPhase phase) { return phase; }

int cw_net_send(const uint8_t *data, size_t size) { return call_host(SEND, data, size); }
bool cw_port_entropy(uint8_t *data, size_t size) { return call_host(ENTROPY, data, size) == 0; }
void cw_frame_send(uint8_t type, const void *body, size_t size) { call_host(type, body, size); }
uint64_t cw_unix_time_s(void) { return cw_unix_time_us() / 1000000; }

uint64_t cw_unix_time_us(void) {
    uint64_t time_us = 0;
    call_host(TIME, &time_us, sizeof time_us);
    return time_us;
}

int cw_net_await(uint32_t limit_ms) {
    (void)limit_ms;
    return 0;
}

int cw_net_receive(uint8_t *data, size_t size, uint32_t limit_ms) {
    const int count = call_host(RECEIVE, data, size);
    (void)limit_ms;
    return count > 0 ? count : CW_TIMED_OUT;
}

/* The host names the messages, so it needs the traffic secrets. The linker sends wolfSSL's two
 * key derivations here (see tools/firmware/wolfssl.py), and the host picks by the label. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
typedef int Prf(uint8_t *, uint32_t, const uint8_t *, uint32_t, const uint8_t *, uint32_t,
                const uint8_t *, uint32_t, int, int, void *, int);
typedef int Expand(uint8_t *, uint32_t, const uint8_t *, uint32_t, const uint8_t *, uint32_t,
                   const uint8_t *, uint32_t, const uint8_t *, uint32_t, int, void *, int);
Prf __real_wc_PRF_TLS, __wrap_wc_PRF_TLS;
Expand __real_wc_Tls13_HKDF_Expand_Label_ex, __wrap_wc_Tls13_HKDF_Expand_Label_ex;

int __wrap_wc_PRF_TLS(uint8_t *out, uint32_t size, const uint8_t *secret, uint32_t secret_size,
                      const uint8_t *label, uint32_t label_size, const uint8_t *seed,
                      uint32_t seed_size, int modern, int hash, void *heap, int device) {
    call_host(LABEL, label, label_size);
    call_host(SECRET, secret, secret_size);
    return __real_wc_PRF_TLS(out, size, secret, secret_size, label, label_size, seed, seed_size,
                             modern, hash, heap, device);
}

int __wrap_wc_Tls13_HKDF_Expand_Label_ex(uint8_t *out, uint32_t size, const uint8_t *secret,
                                         uint32_t secret_size, const uint8_t *prefix,
                                         uint32_t prefix_size, const uint8_t *label,
                                         uint32_t label_size, const uint8_t *context,
                                         uint32_t context_size, int hash, void *heap, int device) {
    const int result = __real_wc_Tls13_HKDF_Expand_Label_ex(out, size, secret, secret_size, prefix,
                                                            prefix_size, label, label_size, context,
                                                            context_size, hash, heap, device);
    call_host(LABEL, label, label_size);
    call_host(SECRET, out, size);
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int serve(int request, uint8_t *data, size_t size) {
    switch (request) {
    case START:
        bare_start(RAM_BYTES);
        cw_library_start();
        return cw_random_ready();
    case SET: { /* The name ends with a zero. */
        const CwBytes name = {data, strlen((const char *)data)};
        const CwBytes value = {data + name.size + 1, size - name.size - 1};
        const CwSetting setting = cw_setting_named(name);
        return setting == CW_SETTINGS_END ? cw_refuse_setting(name)
                                          : cw_setting_store(setting, value, false);
    }
    case PREPARE:
        return cw_tls_prepare(data[0], data[1]);
    case HANDSHAKE:
        return cw_tls_handshake();
    case READ:
        return cw_tls_receive(data, size);
    case WRITE:
        return cw_tls_send(data, size);
    case CLOSE:
        cw_tls_close(data[0]);
        return 0;
    default:
        cw_tls_report();
        return 0;
    }
}

int cw_reset(int request, uint8_t *data, size_t size) {
    const int result = serve(request, data, size);
    cw_reply();
    return result;
}
