/* What the parts of the core share. A function that returns int gives 0, or -1 after cw_fail. */
#ifndef CW_CORE_H
#define CW_CORE_H

#include <string.h>

#include "cw_port.h"

/* CW_BUNDLED says that we compile the library, and not a vendor. A user's own build has it too, but
 * of these parts only those that it names. */
#if defined(CW_BUNDLED) && !defined(CW_OWN_BUILD)
#define CW_WITH_EVERYTHING
#define CW_WITH_CERTIFICATE_BUNDLE
#define CW_WITH_DYNAMIC_BUFFERS
#endif

#define CW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CW_TRY(call)                                                                               \
    do {                                                                                           \
        if ((call) != 0) {                                                                         \
            return -1;                                                                             \
        }                                                                                          \
    } while (0)

typedef struct {
    const uint8_t *data;
    size_t size;
} CwBytes;

static inline size_t cw_min(size_t a, size_t b) { return a < b ? a : b; }
static inline bool cw_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }
static inline bool cw_is(CwBytes name, const char *text) {
    return name.size == strlen(text) && memcmp(name.data, text, name.size) == 0;
}

/* ---- cw_frame.c: the serial link ---- */

enum { CW_MAX_BODY = 1024 };

typedef struct {
    uint8_t type, tag;
    CwBytes body; /* valid until the next cw_frame_poll */
} CwFrame;

typedef enum { CW_NO_FRAME, CW_FRAME, CW_DAMAGED_FRAME } CwPolled;

extern uint8_t cw_tag; /* of the command being served */

CwPolled cw_frame_poll(CwFrame *frame);
/* False for the host's answers to GET. */
static inline bool cw_is_command(const CwFrame *frame) {
    return frame->type != 'D' && frame->type != 'C' && frame->type != 'T';
}
/* Makes the next poll return the last frame again. */
void cw_frame_put_back(void);
void cw_frame_send(uint8_t type, const void *body, size_t size);

/* ---- cw_reply.c: results and errors ---- */

/* Returns the digits of `value`, which end at the end of `buffer`. */
const char *cw_decimal(char buffer[21], uint64_t value);
void cw_info(const char *name, const void *value, size_t size);
void cw_info_text(const char *name, const char *text);
void cw_info_number(const char *name, uint64_t value);
/* Keeps the first failure of a command, and returns -1. Both texts must stay valid. */
int cw_fail(const char *code, const char *text);
/* The same for something that is too large, with both sizes in bytes. */
int cw_fail_size(const char *code, const char *text, size_t needed, size_t available);
/* The same for a setting, whose name ends the text. */
int cw_fail_setting(const char *code, const char *text, CwBytes name);
/* Passes 0 on. Anything else is an error of the library, and fails with its number. */
int cw_check(int result, const char *code, const char *text);
/* Ends a command with OK, or with its failure. */
void cw_reply(void);

/* ---- cw_settings.c ----
 *
 * Each file that reads settings lists them, up to CW_SETTINGS_END. An image implements the settings
 * in the lists of its files, and refuses all others.
 */

typedef struct {
    const char *name, *fallback;
    uint32_t minimum, maximum;
    bool is_board_setting;
} CwDeclaration;

extern const CwDeclaration CW_DECLARED[CW_SETTINGS_END];
extern const CwSetting CW_HTTP_SETTINGS[], CW_MAIN_SETTINGS[], CW_MQTT_SETTINGS[],
    CW_NET_SETTINGS[], CW_PRIMITIVE_SETTINGS[], CW_SLEEP_SETTINGS[], CW_STREAM_SETTINGS[],
    CW_WIFI_SETTINGS[];

/* Returns CW_SETTINGS_END for a name that is not declared. */
CwSetting cw_setting_named(CwBytes name);
int cw_refuse_setting(CwBytes name);
int cw_refuse_value(CwSetting setting);
/* Makes a setting empty, with room for a value that comes in pieces. */
int cw_setting_reserve(CwSetting setting, size_t room);
int cw_setting_store(CwSetting setting, CwBytes value, bool append);
void cw_settings_clear(void);
/* These return the declared default for a setting that is empty or not set. */
CwBytes cw_bytes(CwSetting setting);
const char *cw_text(CwSetting setting);
uint32_t cw_number(CwSetting setting);
uint64_t cw_parse_number(CwBytes digits);
/* Returns the size of all settings in one piece, which is written only if there is `room`. */
size_t cw_settings_save(uint8_t *data, size_t room);
int cw_settings_load(CwBytes saved);

/* ---- cw_board.c: the settings that outlive a workload ---- */

typedef struct {
    uint32_t accelerators;
    bool nist_optimisation, fixed_point, secure_element, wifi;
    bool dynamic_buffers, keep_peer_certificate;
    uint8_t window_size, rsa_driver, element_address;
    uint16_t tls_in_bytes, tls_out_bytes;
    uint32_t baud, heap_limit_bytes;
} CwBoard;

extern CwBoard cw_board;

bool cw_implements(CwSetting setting);
int cw_board_set(CwSetting setting, CwBytes value);
void cw_board_hello(void);
uint64_t cw_unix_time_s(void);
uint64_t cw_unix_time_us(void);
void cw_set_unix_time_us(uint64_t now_us);

/* ---- cw_boot.c: why the chip has reset ---- */

void cw_boot_start(void);
/* Reports that, with the image's digest. */
void cw_boot_report(void);
/* Sends the report and BOOT. */
void cw_boot_announce(void);

/* ---- cw_wifi.c: the network that the board is on ---- */

typedef struct {
    CwWifiOptions options;
    bool access_point, power_save;
    char ssid[33], password[65];
} CwNetwork;

/* What joining again takes. NULL until JOIN, and after cw_wifi_forget. */
extern CwNetwork *cw_network;

int cw_wifi_join(void);
/* Joins as last time, in the phases "join" and "address". */
int cw_wifi_rejoin(void);
void cw_wifi_forget(void);

/* ---- cw_sleep.c: what the board does before and after a transaction ---- */

/* Fails if something in the settings cannot survive their sleep. */
int cw_sleep_check(void);
/* Sleeps for `sleep_ms`, and gets ready. After deep sleep, cw_sleep_resume goes on instead. */
int cw_sleep(bool marked);
/* Returns true after deep sleep, with the settings back and the transaction begun. */
bool cw_sleep_resume(void);
/* Finishes waking, once the workload is prepared again. */
int cw_sleep_recover(void);
/* The transaction has begun; its work is done; its marker has fallen. */
void cw_sleep_begun(void);
void cw_sleep_done(void);
void cw_sleep_report(void);

/* ---- The library: cw_mbedtls.c, or the folder wolfssl ----
 *
 * An image has one library. It also gives the functions of cw_random.c, cw_tls.c and
 * cw_envelope.c, and the tables of primitives. */

extern const char CW_LIBRARY[]; /* its name and version */
/* Whether it follows the accelerator switches, the ECC and TLS options and the secure element. */
extern const bool CW_LIBRARY_IS_HOOKED;
/* The lists of settings in its files, up to a NULL. */
extern const CwSetting *const CW_LIBRARY_SETTINGS[];

/* Makes the library allocate through cw_calloc. */
void cw_library_start(void);
/* Reports the ECC options that a vendor's library was built with. */
void cw_library_report(void);
/* Writes an error's number as the library's manual has it. */
void cw_library_error(char text[24], unsigned number);
void cw_wipe(void *data, size_t size);

/* ---- cw_random.c ---- */

int cw_random_seed(CwBytes extra);
/* Fails unless the generator is seeded. */
int cw_random_ready(void);
bool cw_has_hardware_entropy(void);
int cw_random(void *unused, unsigned char *data, size_t size);

/* ---- cw_measure.c: marker, phases, heap and stack ---- */

typedef enum {
    CW_HELLO,
    CW_CERTIFICATE,
    CW_KEY_EXCHANGE,
    CW_SIGNATURE,
    CW_VERIFICATION,
    CW_FINISHED,
    CW_TICKET,
    CW_SESSION,
    CW_TRANSFER,
    CW_ENCRYPT,
    CW_DECRYPT,
    CW_CLOSE,
    CW_OPERATION,
    CW_BOOT,
    CW_LOAD_KEYS,
    CW_SEND, /* from here on, the board is waiting */
    CW_WAIT,
    CW_JOIN,
    CW_ADDRESS,
    CW_SNTP,
    CW_DNS,
    CW_CONNECTING,
    CW_PHASES,
} CwPhase;

extern uint32_t cw_bytes_sent, cw_bytes_received, cw_round_trips;

/* Both fail when the heap is full. Only cw_calloc counts towards the heap's peak, and its blocks
 * go to cw_free. Those of cw_alloc go to cw_port_free. */
void *cw_alloc(size_t size);
void *cw_calloc(size_t count, size_t size);
void cw_free(void *block);
/* For another task. It changes nothing in the core, nor does cw_free for its blocks. */
void *cw_calloc_uncounted(size_t count, size_t size);
/* Forgets how far earlier workloads have filled the heap. */
void cw_measure_clear(void);
void cw_measure_arm(bool marked);
/* Raises the marker. If waking has done that already, only the phase changes. */
void cw_measure_begin(CwPhase phase);
/* Says that the transaction, in its first phase, really began so long before the marker rose. */
void cw_measure_backdate(uint32_t lead_us);
/* Returns the phase that ends, so that the caller can go back to it. */
CwPhase cw_phase(CwPhase phase);
void cw_measure_end(void);

/* ---- cw_net.c: the one connection, over either link ---- */

typedef enum { CW_ACCEPT, CW_CONNECT, CW_DATAGRAM } CwOpening;
enum { CW_TIMED_OUT = -2 };

int cw_net_listen(void);
int cw_net_open(CwOpening opening);
/* Keeps the next wait from counting as a round trip. */
void cw_net_expect_no_answer(void);
/* Waits until there is something to receive. Returns 0 also when the peer has closed. */
int cw_net_await(uint32_t limit_ms);
/* Returns a count, 0 once the peer has closed, -1, or CW_TIMED_OUT if `limit_ms` is not 0. */
int cw_net_receive(uint8_t *data, size_t size, uint32_t limit_ms);
int cw_net_send(const uint8_t *data, size_t size);
/* On Wi-Fi, waits until the peer has all that was sent, and with `closing` until it has closed. */
void cw_net_flush(bool closing);
void cw_net_close(void);
/* Fails if the host has sent a new command. */
int cw_check_stop(void);

/* ---- cw_tls.c ---- */

/* DTLS repeats a flight after 1 s, and doubles that each time. The libraries would give up at a
 * minute, which a long flight on a narrow link outlasts. A silent peer is for `timeout_ms`. */
enum { CW_DTLS_LONGEST_WAIT_S = 4096 };
/* The first byte of a suite's number in TLS 1.3. */
enum { CW_TLS13_SUITES = 0x13 };

/* Returns the code of RFC 6066 for `max_fragment_bytes`, or 0 for none. */
static inline uint8_t cw_fragment_code(void) {
    uint8_t code = 0;
    for (uint32_t size = cw_number(CW_SETTING_MAX_FRAGMENT_BYTES); size >= 512; size /= 2) {
        code++;
    }
    return code;
}

int cw_tls_prepare(bool server, bool datagram);
int cw_tls_handshake(void);
int cw_tls_receive(uint8_t *data, size_t size);
int cw_tls_send(const uint8_t *data, size_t size);
void cw_tls_close(bool politely);
/* Returns the size of the session to resume, or 0. It is written only if there is `room`. */
size_t cw_tls_save(uint8_t *data, size_t room);
int cw_tls_load(CwBytes saved);
void cw_tls_report(void);
void cw_tls_release(void);

/* ---- cw_stream.c: buffered plain text, over TLS or without ---- */

enum { CW_CLOSED = -2 };

int cw_stream_prepare(CwOpening opening);
/* Returns the size of the certificates and the private key in the settings. */
size_t cw_credential_bytes(void);
/* Begins the transaction, and connects unless a connection was kept. Returns 1 if it is new. */
int cw_stream_begin(void);
/* Returns the next byte, -1, or CW_CLOSED without failing. */
int cw_get_or_end(void);
int cw_get(void);
int cw_put(const void *data, size_t size);
int cw_put_text(const char *text);
int cw_flush(void);
/* Ends the transaction's use of the connection, which stays open only for keep-alive. */
void cw_stream_end(bool succeeded);
void cw_stream_release(void);
uint8_t cw_json_byte(size_t index, size_t size);
int cw_put_json(size_t start, size_t end, size_t size);
int cw_expect_json(size_t start, size_t end, size_t size);

/* ---- Workloads: cw_http.c, cw_mqtt.c, cw_primitive.c ---- */

int cw_http_serve(void);
int cw_http_fetch(void);
int cw_mqtt_echo(void);
int cw_mqtt_end_to_end(void);
int cw_datagram_echo(void);
int cw_primitive_prepare(void);
int cw_primitive_run(void);
void cw_primitive_release(void);

/* A result for the host, which is sent after the marker has fallen. */
extern struct CwOutput {
    uint8_t *data;
    size_t size;
} cw_output;

/* Makes `cw_output` this long. */
int cw_output_resize(size_t size);

/* ---- cw_envelope.c: end-to-end encryption ---- */

int cw_envelope_prepare(void);
/* Both leave their result in `cw_output`. */
int cw_envelope_seal(CwBytes message);
int cw_envelope_open(CwBytes sealed);
void cw_envelope_release(void);

/* ---- Only with the bundled mbedTLS ---- */

/* Reports the public key of the secure element's signing slot. */
int cw_element_report(void);

#endif
