/* TLS and DTLS through wolfSSL, pinned to one suite and group.
 *
 * Where the connection has nothing yet, as in the host's peer, a call gives CW_TIMED_OUT and may
 * be made again.
 */
#include "cw_wolfssl.h"

const CwSetting CW_TLS_SETTINGS[] = {CW_SETTING_ALPN,
                                     CW_SETTING_EARLY_DATA,
                                     CW_SETTING_GROUP,
                                     CW_SETTING_KEY_GROUP,
                                     CW_SETTING_PSK,
                                     CW_SETTING_PSK_ONLY,
                                     CW_SETTING_RAW_KEY,
                                     CW_SETTING_RESUMPTION,
                                     CW_SETTING_SERVER_NAME,
                                     CW_SETTING_SLEEP,
                                     CW_SETTING_SUITE,
                                     CW_SETTING_MAX_FRAGMENT_BYTES,
                                     CW_SETTINGS_END};

#ifdef CW_WITH_TLS

#include "wolfssl/error-ssl.h"
#include "wolfssl/internal.h"

enum { DATAGRAM_BYTES = 1000, TLS13_SUITES = 0x13, FIRST_ML_KEM_GROUP = 0x0200 };

static struct Tls {
    WOLFSSL_CTX *context;
    WOLFSSL *connection;
    WOLFSSL_SESSION *session;
    const char *version;
    int groups[2], suite;
    bool server, datagram, tls13, psk_only, resumption, starved, postponed, resumed, new_ticket,
        answered, negotiating;
} *tls;

static int send_bytes(WOLFSSL *ssl, char *data, int size, void *unused) {
    (void)ssl;
    (void)unused;
    return cw_net_send((uint8_t *)data, (size_t)size) == 0 ? size : WOLFSSL_CBIO_ERR_GENERAL;
}

/* A DTLS server is the host's peer, which has no clock to wait by. */
static int receive_bytes(WOLFSSL *ssl, char *data, int size, void *unused) {
    const bool repeats = tls->datagram && !tls->server && tls->negotiating;
#ifdef CW_WITH_DTLS
    const uint32_t limit_ms = repeats ? 1000 * (uint32_t)wolfSSL_dtls_get_current_timeout(ssl) : 0;
#else
    const uint32_t limit_ms = 0;
#endif
    const int count = cw_net_receive((uint8_t *)data, (size_t)size, limit_ms);
    (void)unused;
    if (count == CW_TIMED_OUT) {
        tls->starved = !repeats;
        return repeats ? WOLFSSL_CBIO_ERR_TIMEOUT : WOLFSSL_CBIO_ERR_WANT_READ;
    }
    if (count == 0) {
        return WOLFSSL_CBIO_ERR_CONN_CLOSE;
    }
    return count > 0 ? count : WOLFSSL_CBIO_ERR_GENERAL;
}

#if !defined(CW_WITH_SERVER)
#define BOTH_ENDS(version) {wolf##version##_client_method, NULL}
#elif !defined(CW_WITH_CLIENT)
#define BOTH_ENDS(version) {NULL, wolf##version##_server_method}
#else
#define BOTH_ENDS(version) {wolf##version##_client_method, wolf##version##_server_method}
#endif

/* By datagram, TLS 1.3 and server. */
static WOLFSSL_METHOD *(*const METHODS[2][2][2])(void) = {
#ifndef WOLFSSL_NO_TLS12
    [0][0] = BOTH_ENDS(TLSv1_2),
#endif
#ifdef WOLFSSL_TLS13
    [0][1] = BOTH_ENDS(TLSv1_3),
#endif
#if defined(CW_WITH_DTLS) && !defined(WOLFSSL_NO_TLS12)
    [1][0] = BOTH_ENDS(DTLSv1_2),
#endif
#if defined(CW_WITH_DTLS) && defined(WOLFSSL_DTLS13)
    [1][1] = BOTH_ENDS(DTLSv1_3),
#endif
};

/* Fails if the settings ask for something that a user's build leaves out. */
static int check_built(void) {
#ifdef CW_OWN_BUILD
    if (METHODS[tls->datagram][tls->tls13][tls->server] == NULL) {
        return tls->server ? CW_LEFT_OUT("a server for this version")
                           : CW_LEFT_OUT("a client for this version");
    }
#endif
#ifndef CW_WITH_RESUMPTION
    CW_TRY(tls->resumption && CW_LEFT_OUT("session tickets or the session cache"));
#endif
#ifndef CW_WITH_SAVED_SESSIONS
    CW_TRY(tls->resumption && cw_number(CW_SETTING_SLEEP) == CW_SLEEP_DEEP &&
           CW_LEFT_OUT("HAVE_EXT_CACHE, which saves a session in deep sleep"));
#endif
#ifndef CW_WITH_EARLY_DATA
    CW_TRY(cw_number(CW_SETTING_EARLY_DATA) != 0 && CW_LEFT_OUT("early data"));
#endif
#ifndef HAVE_ALPN
    CW_TRY(cw_bytes(CW_SETTING_ALPN).size > 0 && CW_LEFT_OUT("ALPN"));
#endif
#ifndef HAVE_MAX_FRAGMENT
    CW_TRY(!tls->server && cw_fragment_code() != 0 && CW_LEFT_OUT("a maximum fragment length"));
#endif
    return 0;
}

static int set_suite(const byte name[2]) {
#if defined(WOLFSSL_SET_CIPHER_BYTES) || defined(OPENSSL_EXTRA)
    return wolfSSL_CTX_set_cipher_list_bytes(tls->context, name, 2);
#else
    return wolfSSL_CTX_set_cipher_list(tls->context,
                                       wolfSSL_get_cipher_name_from_suite(name[0], name[1]));
#endif
}

static int set_groups(void) {
    int result = WOLFSSL_SUCCESS;
#if defined(HAVE_SUPPORTED_CURVES) && defined(CW_WITH_NEW_API)
    result = wolfSSL_CTX_set_groups(tls->context, tls->groups, tls->groups[1] != 0 ? 2 : 1);
#elif defined(HAVE_SUPPORTED_CURVES) /* That call was for TLS 1.3 alone. */
    for (size_t i = 0; i < 2 && tls->groups[i] != 0 && result == WOLFSSL_SUCCESS; i++) {
        result = wolfSSL_CTX_UseSupportedCurve(tls->context, (word16)tls->groups[i]);
    }
#endif
#ifdef CW_OWN_BUILD
    /* A handshake without a key exchange is given the default group, which may be left out. */
    if (tls->psk_only || (!tls->tls13 && cw_bytes(CW_SETTING_PSK).size > 0)) {
        result = WOLFSSL_SUCCESS;
    }
#endif
    return result;
}

static int pin(uint32_t suite) {
    const byte name[] = {(byte)(suite >> 8U), (byte)suite};
    CW_TRY(cw_succeeded(set_suite(name), "unsupported", "this wolfSSL does not support the suite"));
    tls->groups[0] = (int)cw_number(CW_SETTING_GROUP);
    tls->groups[1] = (int)cw_number(CW_SETTING_KEY_GROUP);
    tls->psk_only = cw_number(CW_SETTING_PSK_ONLY) != 0;
    if (tls->tls13) {
#if defined(WOLFSSL_TLS13) && defined(HAVE_SUPPORTED_CURVES)
        (tls->psk_only ? wolfSSL_CTX_no_dhe_psk : wolfSSL_CTX_only_dhe_psk)(tls->context);
#elif defined(WOLFSSL_TLS13)
        wolfSSL_CTX_no_dhe_psk(tls->context);
#endif
    } else if (tls->server) {
#if defined(HAVE_ECC) && !defined(NO_CERTS)
        /* Of the client's curves, a TLS 1.2 server takes the first of this size. */
        wolfSSL_CTX_SetTmpEC_DHE_Sz(tls->context,
                                    tls->groups[0] == WOLFSSL_ECC_SECP384R1 ? 48 : 32);
#endif
    }
    return cw_succeeded(set_groups(), "unsupported", "this wolfSSL does not support the group");
}

static int set_up_tickets(void) {
    if (tls->resumption) {
#if defined(HAVE_SESSION_TICKET) && defined(CW_WITH_CLIENT)
        return tls->server ? 0
                           : cw_succeeded(wolfSSL_CTX_UseSessionTicket(tls->context), "tls",
                                          "tickets cannot be set up");
#else
        return 0;
#endif
    }
#ifndef NO_SESSION_CACHE
    wolfSSL_CTX_set_session_cache_mode(tls->context, WOLFSSL_SESS_CACHE_OFF);
#endif
#if defined(HAVE_SESSION_TICKET) && defined(CW_WITH_SERVER)
    if (tls->server) {
#ifdef WOLFSSL_TLS13
        (tls->tls13 ? wolfSSL_CTX_no_ticket_TLSv13 : wolfSSL_CTX_NoTicketTLSv12)(tls->context);
#else
        wolfSSL_CTX_NoTicketTLSv12(tls->context);
#endif
    }
#endif
    return 0;
}

int cw_tls_prepare(bool server, bool datagram) {
    const uint32_t suite = cw_number(CW_SETTING_SUITE);
    tls = cw_calloc(1, sizeof *tls);
    CW_TRY(tls == NULL);
    tls->server = server;
    tls->datagram = datagram;
    tls->tls13 = suite >> 8U == TLS13_SUITES;
    tls->resumption = cw_number(CW_SETTING_RESUMPTION) != 0;
    CW_TRY(check_built());
    tls->context = wolfSSL_CTX_new(METHODS[tls->datagram][tls->tls13][tls->server]());
    if (tls->context == NULL) {
        return cw_fail("memory", "not enough memory for TLS");
    }
    wolfSSL_CTX_SetIOSend(tls->context, send_bytes);
    wolfSSL_CTX_SetIORecv(tls->context, receive_bytes);
    return cw_wolfssl_credentials(tls->context, server) || pin(suite) || set_up_tickets() ? -1 : 0;
}

static int fail_with(int error) {
    switch (error) {
    case ASN_NO_SIGNER_E:
    case ASN_SELF_SIGNED_E:
    case ASN_SIG_CONFIRM_E:
    case ASN_BEFORE_DATE_E:
    case ASN_AFTER_DATE_E:
    case DOMAIN_NAME_MISMATCH:
    case IPADDR_MISMATCH:
    case NO_PEER_CERT:
        return cw_check(error, "certificate", "the board refused the peer's certificate");
#ifdef CW_WITH_RAW_KEYS
    case RPK_UNTRUSTED_E:
        return cw_check(error, "certificate", "the board refused the peer's raw key");
#endif
    case SOCKET_PEER_CLOSED_E:
    case SOCKET_ERROR_E:
    case WOLFSSL_ERROR_ZERO_RETURN:
        return cw_fail("closed", "the peer closed the connection");
    case FATAL_ERROR:
        return cw_check(error, "tls", "the peer refused the handshake");
    default:
        return cw_check(error, "tls", "TLS failed") | cw_fail("tls", "TLS failed");
    }
}

/* After a call that did not succeed: 0 to make it again, CW_TIMED_OUT, or -1. */
static int check_retry(int result) {
    const int error = wolfSSL_get_error(tls->connection, result);
    const bool starved = tls->starved;
    tls->starved = false;
    if (error == WOLFSSL_ERROR_WANT_READ) {
        return starved ? CW_TIMED_OUT : 0;
    }
    return fail_with(error);
}

#ifndef CW_WITH_NEW_API
#define wolfSSL_check_ip_address wolfSSL_check_domain_name
#endif

static int demand_name(WOLFSSL *connection) {
    const char *name = cw_text(CW_SETTING_SERVER_NAME);
    if (cw_number(CW_SETTING_RAW_KEY) == 0 && cw_bytes(CW_SETTING_PSK).size == 0) {
        const bool address = strspn(name, "0123456789.") == strlen(name);
        CW_TRY(cw_succeeded(
            (address ? wolfSSL_check_ip_address : wolfSSL_check_domain_name)(connection, name),
            "setting", "wolfSSL checks only a full domain name, an address or localhost"));
    }
#ifdef HAVE_SNI
    return cw_succeeded(
        wolfSSL_UseSNI(connection, WOLFSSL_SNI_HOST_NAME, name, (unsigned short)strlen(name)),
        "setting", "the server's name is not usable");
#else
    return 0;
#endif
}

static int offer_protocol(WOLFSSL *connection) {
#ifdef HAVE_ALPN
    const CwBytes name = cw_bytes(CW_SETTING_ALPN);
    return name.size > 0 ? cw_succeeded(wolfSSL_UseALPN(connection, (char *)name.data, name.size,
                                                        WOLFSSL_ALPN_CONTINUE_ON_MISMATCH),
                                        "setting", "the ALPN name is too long")
                         : 0;
#else
    return 0;
#endif
}

#if defined(CW_WITH_RESUMPTION) && defined(CW_WITH_CLIENT)
static int note_ticket(WOLFSSL *ssl, const unsigned char *ticket, int size, void *unused) {
    (void)ssl;
    (void)ticket;
    (void)unused;
    tls->new_ticket = tls->resumption && size > 0;
    return 0;
}
#endif

static int open_connection(void) {
    WOLFSSL *connection = tls->connection = wolfSSL_new(tls->context);
    if (connection == NULL) {
        return cw_fail("memory", "not enough memory for TLS");
    }
#ifdef CW_WITH_DTLS
    if (tls->datagram) {
#ifdef WOLFSSL_DTLS_MTU
        wolfSSL_dtls_set_mtu(connection, DATAGRAM_BYTES);
#endif
        wolfSSL_dtls_set_timeout_max(connection, CW_DTLS_LONGEST_WAIT_S);
    }
#endif
#ifndef CW_OWN_BUILD
    if (tls->datagram && tls->server) {
        /* The host's OpenSSL asks for no cookie either, which would add a round trip. */
        connection->options.sendCookie = 0;
        connection->options.dtlsStateful = 1;
    }
#endif
    CW_TRY(offer_protocol(connection));
    if (tls->server) {
        return 0;
    }
    CW_TRY(demand_name(connection));
#if defined(HAVE_MAX_FRAGMENT) && defined(CW_WITH_CLIENT)
    if (cw_fragment_code() != 0 &&
        wolfSSL_UseMaxFragment(connection, cw_fragment_code()) != WOLFSSL_SUCCESS) {
        return cw_refuse_value(CW_SETTING_MAX_FRAGMENT_BYTES);
    }
#endif
#if defined(CW_WITH_RESUMPTION) && defined(CW_WITH_CLIENT)
    wolfSSL_set_SessionTicket_cb(connection, note_ticket, NULL);
    if (tls->session != NULL) {
        wolfSSL_set_session(connection, tls->session); /* One that has expired is passed over. */
    }
#endif
#if defined(WOLFSSL_TLS13) && defined(HAVE_SUPPORTED_CURVES)
    if (!tls->tls13) {
        return 0;
    }
    /* A first hello must fit one datagram. wolfSSL would make an ML-KEM key, and then drop it. */
    const bool unshared = tls->psk_only || (tls->datagram && tls->groups[0] >= FIRST_ML_KEM_GROUP);
    return cw_succeeded(unshared ? wolfSSL_NoKeyShares(connection)
                                 : wolfSSL_UseKeyShare(connection, (word16)tls->groups[0]),
                        "tls", "the key share cannot be made");
#else
    return 0;
#endif
}

static int negotiate(void) {
    WOLFSSL *connection = tls->connection;
    for (;;) {
        tls->negotiating = true;
#if !defined(CW_WITH_SERVER)
        const int result = wolfSSL_connect(connection);
#elif !defined(CW_WITH_CLIENT)
        const int result = wolfSSL_accept(connection);
#else
        const int result = (tls->server ? wolfSSL_accept : wolfSSL_connect)(connection);
#endif
        tls->negotiating = false;
        const int status = result == WOLFSSL_SUCCESS ? 1 : check_retry(result);
        if (status < 0) {
            return status;
        }
        if (status == 1) {
            tls->version = wolfSSL_get_version(connection);
            tls->suite = wolfSSL_get_current_cipher_suite(connection);
            tls->resumed = tls->resumption && wolfSSL_session_reused(connection) != 0;
            return 0;
        }
    }
}

int cw_tls_handshake(void) {
    CW_TRY(tls->connection == NULL ? open_connection() : 0);
    tls->postponed = !tls->server && cw_number(CW_SETTING_EARLY_DATA) != 0;
    return tls->postponed ? 0 : negotiate();
}

#ifdef CW_WITH_EARLY_DATA
/* The first text travels with the hello, and the rest of the handshake follows it. */
static int send_early(const uint8_t *data, size_t size) {
    int count = 0;
    tls->postponed = false;
    cw_phase(CW_HELLO);
    const int result = wolfSSL_write_early_data(tls->connection, data, (int)size, &count);
    CW_TRY(result < 0 ? fail_with(wolfSSL_get_error(tls->connection, result)) : negotiate());
    cw_phase(CW_TRANSFER);
    tls->answered = true;
    return wolfSSL_get_early_data_status(tls->connection) == WOLFSSL_EARLY_DATA_ACCEPTED
               ? 0
               : cw_fail("tls", "the peer did not accept the early data");
}
#endif

int cw_tls_send(const uint8_t *data, size_t size) {
#ifdef CW_WITH_EARLY_DATA
    if (tls->postponed) {
        return send_early(data, size);
    }
#endif
    const int count = size > 0 ? wolfSSL_write(tls->connection, data, (int)size) : 0;
    return count == (int)size ? 0 : fail_with(wolfSSL_get_error(tls->connection, count));
}

int cw_tls_receive(uint8_t *data, size_t size) {
    if (tls->answered) { /* The answer to early data left with the server's hello. */
        const uint32_t round_trips = cw_round_trips;
        tls->answered = false;
        CW_TRY(cw_net_await(0));
        cw_round_trips = round_trips;
    }
    for (;;) {
        const int count = wolfSSL_read(tls->connection, data, (int)size);
        const int error = wolfSSL_get_error(tls->connection, count);
        if (count > 0 || error == WOLFSSL_ERROR_ZERO_RETURN || error == SOCKET_PEER_CLOSED_E) {
            return count > 0 ? count : 0;
        }
        const int status = check_retry(count);
        if (status != 0) {
            return status;
        }
    }
}

void cw_tls_close(bool politely) {
    if (tls == NULL || tls->connection == NULL) {
        return;
    }
#ifdef CW_WITH_RESUMPTION
    if (politely && tls->new_ticket) {
        wolfSSL_SESSION_free(tls->session);
        tls->session = wolfSSL_get1_session(tls->connection);
    }
#endif
    if (politely) {
        wolfSSL_shutdown(tls->connection);
    }
    wolfSSL_free(tls->connection);
    tls->connection = NULL;
    tls->postponed = tls->new_ticket = tls->answered = false;
}

#ifdef CW_WITH_SAVED_SESSIONS
size_t cw_tls_save(uint8_t *data, size_t room) {
    const int size =
        tls != NULL && tls->session != NULL ? wolfSSL_i2d_SSL_SESSION(tls->session, NULL) : 0;
    if (size > 0 && (size_t)size <= room) {
        wolfSSL_i2d_SSL_SESSION(tls->session, &data);
    }
    return size > 0 ? (size_t)size : 0;
}

int cw_tls_load(CwBytes saved) {
    wolfSSL_SESSION_free(tls->session);
    tls->session = wolfSSL_d2i_SSL_SESSION(NULL, &saved.data, (long)saved.size);
    return tls->session != NULL ? 0 : cw_fail("tls", "the saved session cannot be read");
}
#else
size_t cw_tls_save(uint8_t *data, size_t room) { return 0; }
int cw_tls_load(CwBytes saved) { return CW_LEFT_OUT("HAVE_EXT_CACHE"); }
#endif

void cw_tls_report(void) {
    if (tls != NULL && tls->version != NULL) {
        cw_info_text("version", tls->version);
        cw_info_number("suite", (uint64_t)tls->suite);
        cw_info_number("resumed", tls->resumed);
    }
}

void cw_tls_release(void) {
    if (tls != NULL) {
#ifdef CW_WITH_RESUMPTION
        wolfSSL_SESSION_free(tls->session);
#endif
        wolfSSL_CTX_free(tls->context);
        cw_free(tls);
        tls = NULL;
    }
}

#else /* wolfCrypt alone */

int cw_tls_prepare(bool server, bool datagram) { return CW_LEFT_OUT("TLS"); }
int cw_tls_handshake(void) { return CW_LEFT_OUT("TLS"); }
int cw_tls_send(const uint8_t *data, size_t size) { return CW_LEFT_OUT("TLS"); }
int cw_tls_receive(uint8_t *data, size_t size) { return CW_LEFT_OUT("TLS"); }
void cw_tls_close(bool politely) {}
size_t cw_tls_save(uint8_t *data, size_t room) { return 0; }
int cw_tls_load(CwBytes saved) { return CW_LEFT_OUT("TLS"); }
void cw_tls_report(void) {}
void cw_tls_release(void) {}

#endif /* CW_WITH_TLS */
