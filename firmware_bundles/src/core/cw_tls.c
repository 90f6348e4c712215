/* TLS and DTLS over the connection, pinned to one suite and group. */
#ifdef CW_BUNDLED
#include "cw_hooks.h"
#endif
#include "cw_core.h"
#include "mbedtls/net_sockets.h"
#include "mbedtls/ssl.h"
#include "mbedtls/ssl_ticket.h"
#include "mbedtls/x509_crt.h"

#if defined(MBEDTLS_SSL_PROTO_TLS1_3) || defined(MBEDTLS_USE_PSA_CRYPTO)
#define USES_PSA
#include "psa/crypto.h"
#endif

#if defined(MBEDTLS_SSL_SESSION_TICKETS) && defined(MBEDTLS_SSL_SRV_C) &&                          \
    defined(MBEDTLS_SSL_TICKET_C)
#define ISSUES_TICKETS
#endif

#if defined(MBEDTLS_SSL_SESSION_TICKETS) && defined(MBEDTLS_SSL_CLI_C)
#define TAKES_TICKETS
#endif

#ifdef MBEDTLS_GCM_C
#define TICKET_CIPHER MBEDTLS_CIPHER_AES_128_GCM
#elif defined(MBEDTLS_CCM_C)
#define TICKET_CIPHER MBEDTLS_CIPHER_AES_128_CCM
#else
#define TICKET_CIPHER MBEDTLS_CIPHER_CHACHA20_POLY1305
#endif

const CwSetting CW_TLS_SETTINGS[] = {CW_SETTING_CA,
                                     CW_SETTING_CERTIFICATE,
                                     CW_SETTING_DEPRECATED,
                                     CW_SETTING_GROUP,
                                     CW_SETTING_KEY_GROUP,
                                     CW_SETTING_PRIVATE_KEY,
                                     CW_SETTING_RESUMPTION,
                                     CW_SETTING_SERVER_NAME,
                                     CW_SETTING_SUITE,
#ifdef MBEDTLS_SSL_ALPN
                                     CW_SETTING_ALPN,
#endif
#ifdef MBEDTLS_SSL_HANDSHAKE_WITH_PSK_ENABLED
                                     CW_SETTING_PSK,
                                     CW_SETTING_PSK_IDENTITY,
#endif
#ifdef MBEDTLS_SSL_PROTO_TLS1_3
                                     CW_SETTING_PSK_ONLY,
#endif
#ifdef MBEDTLS_SSL_MAX_FRAGMENT_LENGTH
                                     CW_SETTING_MAX_FRAGMENT_BYTES,
#endif
#ifdef CW_WITH_CERTIFICATE_BUNDLE
                                     CW_SETTING_CERTIFICATE_BUNDLE,
#endif
                                     CW_SETTINGS_END};

enum { DATAGRAM_BYTES = 1000, TICKET_LIFETIME_S = 86400 };
/* Beside its DER, the message with a chain has a header and a length for each certificate. */
enum { CHAIN_FRAMING = 32, LARGEST_RECORD = 16384 };

static struct Tls {
    mbedtls_ssl_config config;
    mbedtls_ssl_context connection;
#ifdef MBEDTLS_X509_CRT_PARSE_C
    mbedtls_x509_crt own, trusted;
    mbedtls_x509_crt_profile profile;
    mbedtls_pk_context key;
#endif
#ifdef ISSUES_TICKETS
    mbedtls_ssl_ticket_context tickets;
#endif
    mbedtls_ssl_session session;
    int suites[2], suite;
    uint16_t groups[3];
    const char *version, *protocols[2];
    bool server, datagram, tls13, resumption, has_session, connected, resumed;
#ifdef CW_WITH_CERTIFICATE_BUNDLE
    CwBundle bundle;
#endif
    uint64_t timer_start_us;
    uint32_t timer_first_ms, timer_final_ms;
} *tls;

static int send_bytes(void *unused, const unsigned char *data, size_t size) {
    (void)unused;
    return cw_net_send(data, size) == 0 ? (int)size : MBEDTLS_ERR_NET_SEND_FAILED;
}

static int receive_bytes(void *unused, unsigned char *data, size_t size, uint32_t limit_ms) {
    (void)unused;
    const int count = cw_net_receive(data, size, limit_ms);
    if (count == CW_TIMED_OUT) {
        return MBEDTLS_ERR_SSL_TIMEOUT;
    }
    return count < 0 ? MBEDTLS_ERR_NET_RECV_FAILED : count;
}

static void set_timer(void *unused, uint32_t first_ms, uint32_t final_ms) {
    (void)unused;
    tls->timer_start_us = cw_port_time_us();
    tls->timer_first_ms = first_ms;
    tls->timer_final_ms = final_ms;
}

static int get_timer(void *unused) {
    (void)unused;
    if (tls->timer_final_ms == 0) {
        return -1;
    }
    const uint64_t passed_ms = (cw_port_time_us() - tls->timer_start_us) / 1000;
    return (passed_ms >= tls->timer_final_ms) + (passed_ms >= tls->timer_first_ms);
}

#ifdef MBEDTLS_X509_CRT_PARSE_C
static int parse_chain(mbedtls_x509_crt *chain, CwBytes der) {
    for (const mbedtls_x509_crt *last = chain; der.size > 0;) {
        CW_TRY(cw_check(mbedtls_x509_crt_parse_der_nocopy(chain, der.data, der.size), "certificate",
                        "a certificate cannot be read"));
        while (last->next != NULL) {
            last = last->next;
        }
        der.data += last->raw.len;
        der.size -= last->raw.len;
    }
    return 0;
}

#if !defined(MBEDTLS_HAVE_TIME_DATE) && !defined(CW_OWN_BUILD)
#include <time.h>

/* A vendor's mbedTLS may be built to ignore dates. */
static int check_dates(void *unused, mbedtls_x509_crt *certificate, int depth, uint32_t *flags) {
    const time_t seconds = (time_t)cw_unix_time_s();
    struct tm date;
    (void)unused;
    (void)depth;
    if (gmtime_r(&seconds, &date) == NULL) {
        return MBEDTLS_ERR_X509_FATAL_ERROR;
    }
    const mbedtls_x509_time now = {date.tm_year + 1900, date.tm_mon + 1, date.tm_mday,
                                   date.tm_hour,        date.tm_min,     date.tm_sec};
    if (mbedtls_x509_time_cmp(&now, &certificate->valid_from) < 0) {
        *flags |= MBEDTLS_X509_BADCERT_FUTURE;
    } else if (mbedtls_x509_time_cmp(&now, &certificate->valid_to) > 0) {
        *flags |= MBEDTLS_X509_BADCERT_EXPIRED;
    }
    return 0;
}
#endif

static int load_roots(void) {
#ifdef CW_WITH_CERTIFICATE_BUNDLE
    if (cw_number(CW_SETTING_CERTIFICATE_BUNDLE) != CW_CERTIFICATE_BUNDLE_NONE) {
        tls->bundle.roots = cw_bytes(CW_SETTING_CA);
        mbedtls_ssl_conf_verify(&tls->config, cw_verify_with_bundle, &tls->bundle);
        return 0;
    }
#endif
    return parse_chain(&tls->trusted, cw_bytes(CW_SETTING_CA));
}

static int load_certificates(void) {
    const CwBytes key = cw_bytes(CW_SETTING_PRIVATE_KEY);
    CW_TRY(parse_chain(&tls->own, cw_bytes(CW_SETTING_CERTIFICATE)));
    CW_TRY(load_roots());
    if (key.size > 0) {
        CW_TRY(
            cw_check(mbedtls_pk_parse_key(&tls->key, key.data, key.size, NULL, 0, cw_random, NULL),
                     "certificate", "the private key cannot be read"));
        CW_TRY(cw_check(mbedtls_ssl_conf_own_cert(&tls->config, &tls->own, &tls->key), "memory",
                        "not enough memory for the key"));
    }
    const bool verifies = !tls->server || cw_bytes(CW_SETTING_CA).size > 0;
    mbedtls_ssl_conf_authmode(&tls->config,
                              verifies ? MBEDTLS_SSL_VERIFY_REQUIRED : MBEDTLS_SSL_VERIFY_NONE);
    mbedtls_ssl_conf_ca_chain(&tls->config, &tls->trusted, NULL);
#if !defined(MBEDTLS_HAVE_TIME_DATE) && !defined(CW_OWN_BUILD)
    mbedtls_ssl_conf_verify(&tls->config, check_dates, NULL);
#endif
    /* The peer's curve is held to `groups`, so the profile need not restrict it again. */
    tls->profile = mbedtls_x509_crt_profile_default;
    tls->profile.allowed_curves = UINT32_MAX;
    tls->profile.rsa_min_bitlen = cw_number(CW_SETTING_DEPRECATED) != 0 ? 1024 : 2048;
    mbedtls_ssl_conf_cert_profile(&tls->config, &tls->profile);
    return 0;
}
#endif

static int load_shared_key(void) {
    const CwBytes psk = cw_bytes(CW_SETTING_PSK);
    const CwBytes identity = cw_bytes(CW_SETTING_PSK_IDENTITY);
    if (psk.size > 0) {
#ifdef MBEDTLS_SSL_HANDSHAKE_WITH_PSK_ENABLED
        CW_TRY(cw_check(
            mbedtls_ssl_conf_psk(&tls->config, psk.data, psk.size, identity.data, identity.size),
            "setting", "the shared key is not usable"));
#else
        (void)identity;
        return cw_fail("unsupported", "this mbedTLS has no PSK");
#endif
    }
    return 0;
}

static int pin(void) {
    const mbedtls_ssl_protocol_version version =
        tls->tls13 ? MBEDTLS_SSL_VERSION_TLS1_3 : MBEDTLS_SSL_VERSION_TLS1_2;
    if (mbedtls_ssl_ciphersuite_from_id(tls->suites[0]) == NULL) {
        return cw_fail("unsupported", "this mbedTLS does not support the suite");
    }
    tls->groups[0] = (uint16_t)cw_number(CW_SETTING_GROUP);
    tls->groups[1] = (uint16_t)cw_number(CW_SETTING_KEY_GROUP);
#ifndef CW_OWN_BUILD /* It may have no curve, and the host offers only those that it has. */
    if (mbedtls_ecp_curve_info_from_tls_id(tls->groups[0]) == NULL) {
        return cw_fail("unsupported", "this mbedTLS does not support the group");
    }
#endif
    mbedtls_ssl_conf_ciphersuites(&tls->config, tls->suites);
    mbedtls_ssl_conf_groups(&tls->config, tls->groups);
    mbedtls_ssl_conf_min_tls_version(&tls->config, version);
    mbedtls_ssl_conf_max_tls_version(&tls->config, version);
#ifdef MBEDTLS_SSL_PROTO_TLS1_3
    int modes = MBEDTLS_SSL_TLS1_3_KEY_EXCHANGE_MODE_EPHEMERAL_ALL;
    if (cw_bytes(CW_SETTING_PSK).size > 0) {
        modes = cw_number(CW_SETTING_PSK_ONLY) != 0
                    ? MBEDTLS_SSL_TLS1_3_KEY_EXCHANGE_MODE_PSK
                    : MBEDTLS_SSL_TLS1_3_KEY_EXCHANGE_MODE_PSK_EPHEMERAL;
    }
    mbedtls_ssl_conf_tls13_key_exchange_modes(&tls->config, modes);
#endif
    return 0;
}

static int set_up_tickets(void) {
#ifdef TAKES_TICKETS
    if (!tls->server) {
        mbedtls_ssl_conf_session_tickets(&tls->config, tls->resumption);
#if defined(MBEDTLS_SSL_PROTO_TLS1_3) && MBEDTLS_VERSION_NUMBER >= 0x03060100
        mbedtls_ssl_conf_tls13_enable_signal_new_session_tickets(&tls->config, tls->resumption);
#endif
    }
#endif
#ifdef ISSUES_TICKETS
    if (tls->server && tls->resumption) {
        CW_TRY(cw_check(mbedtls_ssl_ticket_setup(&tls->tickets, cw_random, NULL, TICKET_CIPHER,
                                                 TICKET_LIFETIME_S),
                        "tls", "tickets cannot be set up"));
        mbedtls_ssl_conf_session_tickets_cb(&tls->config, mbedtls_ssl_ticket_write,
                                            mbedtls_ssl_ticket_parse, &tls->tickets);
    }
#endif
    return 0;
}

static int offer_protocol(void) {
    tls->protocols[0] = cw_text(CW_SETTING_ALPN);
    if (tls->protocols[0][0] == '\0') {
        return 0;
    }
#ifdef MBEDTLS_SSL_ALPN
    return cw_check(mbedtls_ssl_conf_alpn_protocols(&tls->config, tls->protocols), "setting",
                    "the ALPN name is too long");
#else
    return cw_fail("unsupported", "this mbedTLS has no ALPN");
#endif
}

static int limit_fragments(void) {
#ifdef MBEDTLS_SSL_MAX_FRAGMENT_LENGTH
    /* mbedTLS asks for it only in TLS 1.2, and only up to the size of both its buffers. */
    const uint8_t code = cw_fragment_code();
    if (code != 0 && (tls->tls13 || mbedtls_ssl_conf_max_frag_len(&tls->config, code) != 0)) {
        return cw_refuse_value(CW_SETTING_MAX_FRAGMENT_BYTES);
    }
#endif
    return 0;
}

int cw_tls_prepare(bool server, bool datagram) {
    tls = cw_calloc(1, sizeof *tls);
    if (tls == NULL) {
        return -1;
    }
    mbedtls_ssl_config_init(&tls->config);
#ifdef ISSUES_TICKETS
    mbedtls_ssl_ticket_init(&tls->tickets);
#endif
    tls->server = server;
    tls->datagram = datagram;
    tls->suites[0] = (int)cw_number(CW_SETTING_SUITE);
    tls->tls13 = tls->suites[0] >> 8 == CW_TLS13_SUITES;
    tls->resumption = cw_number(CW_SETTING_RESUMPTION) != 0;
#ifdef CW_WITH_DYNAMIC_BUFFERS
    CW_TRY(cw_tls_size_buffers(datagram, tls->tls13));
#endif
#ifdef USES_PSA
    CW_TRY(cw_check(psa_crypto_init(), "crypto", "PSA did not start"));
#endif
    CW_TRY(cw_check(mbedtls_ssl_config_defaults(
                        &tls->config, server ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
                        datagram ? MBEDTLS_SSL_TRANSPORT_DATAGRAM : MBEDTLS_SSL_TRANSPORT_STREAM,
                        MBEDTLS_SSL_PRESET_DEFAULT),
                    "tls", "the defaults failed"));
    mbedtls_ssl_conf_rng(&tls->config, cw_random, NULL);
#ifdef MBEDTLS_SSL_PROTO_DTLS
    mbedtls_ssl_conf_handshake_timeout(&tls->config, MBEDTLS_SSL_DTLS_TIMEOUT_DFL_MIN,
                                       1000 * CW_DTLS_LONGEST_WAIT_S);
#endif
    CW_TRY(pin());
#ifdef MBEDTLS_X509_CRT_PARSE_C
    CW_TRY(load_certificates());
#endif
    CW_TRY(load_shared_key());
    CW_TRY(offer_protocol());
    CW_TRY(limit_fragments());
    return set_up_tickets();
}

static CwPhase phase_of(int state) {
    const bool server = tls->server;
    switch (state) {
    case MBEDTLS_SSL_CLIENT_HELLO:
        return tls->tls13 && !server ? CW_KEY_EXCHANGE : CW_HELLO;
    case MBEDTLS_SSL_SERVER_HELLO:
        return tls->tls13 ? CW_KEY_EXCHANGE : CW_HELLO;
    case MBEDTLS_SSL_HELLO_REQUEST:
    case MBEDTLS_SSL_SERVER_HELLO_DONE:
    case MBEDTLS_SSL_ENCRYPTED_EXTENSIONS:
        return CW_HELLO;
    case MBEDTLS_SSL_SERVER_CERTIFICATE:
    case MBEDTLS_SSL_CERTIFICATE_REQUEST:
    case MBEDTLS_SSL_CLIENT_CERTIFICATE:
        return CW_CERTIFICATE;
    case MBEDTLS_SSL_SERVER_KEY_EXCHANGE:
    case MBEDTLS_SSL_CLIENT_KEY_EXCHANGE:
        return CW_KEY_EXCHANGE;
    case MBEDTLS_SSL_NEW_SESSION_TICKET:
    case MBEDTLS_SSL_TLS1_3_NEW_SESSION_TICKET:
    case MBEDTLS_SSL_TLS1_3_NEW_SESSION_TICKET_FLUSH:
        return tls->resumption ? CW_TICKET : CW_FINISHED;
    default:
        return CW_FINISHED;
    }
}

/* Returns the size of the record, or of the handshake message in several, that was coming in. */
static size_t incoming_bytes(void) {
    const mbedtls_ssl_context *connection = &tls->connection;
    const unsigned char *header = connection->MBEDTLS_PRIVATE(in_hdr);
    const size_t message = connection->MBEDTLS_PRIVATE(in_hslen);
    if (tls->datagram || header[1] != 3) {
        return 0;
    }
    /* Encryption makes a record a little longer than its content. */
    const size_t record = cw_min(((size_t)header[3] << 8U) | header[4], LARGEST_RECORD);
    return message > record ? message : record;
}

/* mbedTLS has no error of its own for a message that its fixed buffers cannot hold. */
static int check_buffers(int result) {
    const bool in_chain = phase_of(tls->connection.MBEDTLS_PRIVATE(state)) == CW_CERTIFICATE;
    const size_t own = cw_bytes(CW_SETTING_CERTIFICATE).size + CHAIN_FRAMING;
    if (result == MBEDTLS_ERR_SSL_BUFFER_TOO_SMALL) {
        return in_chain && own > MBEDTLS_SSL_OUT_CONTENT_LEN
                   ? cw_fail_size("output",
                                  "its own certificate chain is too large for its output buffer",
                                  own, MBEDTLS_SSL_OUT_CONTENT_LEN)
                   : cw_fail("output", "a handshake message is too large for its output buffer");
    }
    /* mbedTLS sends each handshake message in one record, whatever it has agreed to. */
    const size_t fragment = cw_number(CW_SETTING_MAX_FRAGMENT_BYTES);
    if (result == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE && fragment != 0 && own > fragment &&
        tls->connection.MBEDTLS_PRIVATE(in_msg)[1] == MBEDTLS_SSL_ALERT_MSG_RECORD_OVERFLOW) {
        return cw_fail_size("fragment", "its own certificate chain is too large for one fragment",
                            own, fragment);
    }
    const bool may_be_size = result == MBEDTLS_ERR_SSL_BAD_INPUT_DATA ||
                             result == MBEDTLS_ERR_SSL_INVALID_RECORD ||
                             result == MBEDTLS_ERR_SSL_ILLEGAL_PARAMETER;
    const size_t incoming = may_be_size ? incoming_bytes() : 0;
    if (incoming > MBEDTLS_SSL_IN_CONTENT_LEN) {
        return cw_fail_size(in_chain ? "input" : "record",
                            in_chain
                                ? "the peer's certificate chain is too large for its input buffer"
                                : "a TLS record of the peer is too large for its input buffer",
                            incoming, MBEDTLS_SSL_IN_CONTENT_LEN);
    }
    return 0;
}

static int failed(int result) {
    if (result == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED) {
        return cw_check(result, "certificate", "the board refused the peer's certificate");
    }
    if (result == MBEDTLS_ERR_SSL_CONN_EOF || result == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
        return cw_fail("closed", "the peer closed the connection");
    }
    if (result != 0 && check_buffers(result) != 0) {
#ifdef CW_OWN_BUILD
        cw_info_number("compiled_in", 1);
#endif
        return -1;
    }
    return cw_check(result, "tls",
                    result == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE ? "the peer refused the handshake"
                                                                  : "TLS failed");
}

static void keep_session(void) {
#ifdef TAKES_TICKETS
    if (tls->resumption && !tls->server) {
        mbedtls_ssl_session_free(&tls->session);
        tls->has_session = mbedtls_ssl_get_session(&tls->connection, &tls->session) == 0;
    }
#endif
}

#ifdef TAKES_TICKETS
size_t cw_tls_save(uint8_t *data, size_t room) {
    size_t size = 0;
    if (tls != NULL && tls->has_session) {
        /* Without room it fails, but still gives the size. */
        mbedtls_ssl_session_save(&tls->session, data, room, &size);
    }
    return size;
}

int cw_tls_load(CwBytes saved) {
    CW_TRY(cw_check(mbedtls_ssl_session_load(&tls->session, saved.data, saved.size), "tls",
                    "the saved session cannot be read"));
    tls->has_session = true;
    return 0;
}
#else
size_t cw_tls_save(uint8_t *data, size_t room) { return 0; }
int cw_tls_load(CwBytes saved) { return cw_fail("unsupported", "this mbedTLS has no tickets"); }
#endif

static int connect_context(void) {
    mbedtls_ssl_context *connection = &tls->connection;
    mbedtls_ssl_init(connection);
    tls->connected = true;
#ifdef CW_WITH_CERTIFICATE_BUNDLE
    tls->bundle.anchored = false;
#endif
    CW_TRY(cw_check(mbedtls_ssl_setup(connection, &tls->config), "memory",
                    "not enough memory for TLS"));
    mbedtls_ssl_set_bio(connection, NULL, send_bytes, NULL, receive_bytes);
#ifdef MBEDTLS_SSL_PROTO_DTLS
    if (tls->datagram) {
        mbedtls_ssl_set_timer_cb(connection, NULL, set_timer, get_timer);
        mbedtls_ssl_set_mtu(connection, DATAGRAM_BYTES);
    }
#endif
#ifdef MBEDTLS_X509_CRT_PARSE_C
    if (!tls->server) {
        CW_TRY(failed(mbedtls_ssl_set_hostname(connection, cw_text(CW_SETTING_SERVER_NAME))));
    }
#endif
#ifdef TAKES_TICKETS
    CW_TRY(tls->has_session ? failed(mbedtls_ssl_set_session(connection, &tls->session)) : 0);
#endif
    return 0;
}

static bool is_retry(int result) {
    return result == MBEDTLS_ERR_SSL_WANT_READ || result == MBEDTLS_ERR_SSL_WANT_WRITE;
}

int cw_tls_handshake(void) {
    mbedtls_ssl_context *connection = &tls->connection;
    bool is_full = false;
    CW_TRY(connect_context());
    while (connection->MBEDTLS_PRIVATE(state) != MBEDTLS_SSL_HANDSHAKE_OVER) {
        const int state = connection->MBEDTLS_PRIVATE(state);
        is_full = is_full || state == MBEDTLS_SSL_SERVER_CERTIFICATE;
        cw_phase(phase_of(state));
        const int result = mbedtls_ssl_handshake_step(connection);
        CW_TRY(is_retry(result) ? 0 : failed(result));
    }
    /* mbedTLS does not say whether it has resumed. Only a ticket, or a PSK in TLS 1.3, makes it
     * skip the state of the server's certificate. */
    tls->resumed = tls->resumption && !is_full;
    tls->version = mbedtls_ssl_get_version(connection);
    tls->suite = mbedtls_ssl_get_ciphersuite_id_from_ssl(connection);
    if (!tls->tls13) {
        keep_session();
    }
    return 0;
}

int cw_tls_receive(uint8_t *data, size_t size) {
    for (;;) {
        const int count = mbedtls_ssl_read(&tls->connection, data, size);
        if (count == MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET) {
            keep_session();
        } else if (count == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY) {
            return 0;
        } else if (!is_retry(count)) {
            return count >= 0 ? count : failed(count);
        }
    }
}

int cw_tls_send(const uint8_t *data, size_t size) {
    for (size_t done = 0; done < size;) {
        /* After two repeats of a flight, DTLS makes its datagrams smaller, and refuses more. */
        const int room =
            tls->datagram ? mbedtls_ssl_get_max_out_record_payload(&tls->connection) : 0;
        const size_t piece = room > 0 ? cw_min(size - done, (size_t)room) : size - done;
        const int count = mbedtls_ssl_write(&tls->connection, data + done, piece);
        if (count < 0) {
            return failed(count);
        }
        done += (size_t)count;
    }
    return 0;
}

void cw_tls_close(bool politely) {
    if (tls != NULL && tls->connected) {
        if (politely) {
            mbedtls_ssl_close_notify(&tls->connection);
        }
        mbedtls_ssl_free(&tls->connection);
        tls->connected = false;
    }
}

void cw_tls_report(void) {
    if (tls != NULL && tls->version != NULL) {
        cw_info_text("version", tls->version);
        cw_info_number("suite", (uint64_t)tls->suite);
        cw_info_number("resumed", tls->resumed);
    }
}

void cw_tls_release(void) {
    if (tls != NULL) {
        mbedtls_ssl_session_free(&tls->session);
#ifdef ISSUES_TICKETS
        mbedtls_ssl_ticket_free(&tls->tickets);
#endif
        mbedtls_ssl_config_free(&tls->config);
#ifdef MBEDTLS_X509_CRT_PARSE_C
        mbedtls_pk_free(&tls->key);
        mbedtls_x509_crt_free(&tls->own);
        mbedtls_x509_crt_free(&tls->trusted);
#endif
#if defined(CW_BUNDLED) && defined(USES_PSA)
        mbedtls_psa_crypto_free(); /* Its key store would count towards the next setup's heap. */
#endif
        cw_free(tls);
        tls = NULL;
    }
}
