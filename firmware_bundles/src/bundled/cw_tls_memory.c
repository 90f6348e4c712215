/* The options of mbedTLS that decide how much heap a connection takes, made variable. */
#include "cw_hooks.h"

#include "../library/ssl_misc.h"

enum { RECORD_HEADER = 5, ALERT_BYTES = 2 };
/* A buffer has this much beside its room for content. */
enum { FRAMING = MBEDTLS_SSL_HEADER_LEN + MBEDTLS_SSL_PAYLOAD_OVERHEAD };

size_t cw_in_room_bytes, cw_out_room_bytes;

#ifdef CW_OWN_BUILD
/* It has this file only for dynamic buffers. Its other options are compiled in. */
static const size_t cw_in_content_bytes = MBEDTLS_SSL_IN_CONTENT_LEN;
static const size_t cw_out_content_bytes = MBEDTLS_SSL_OUT_CONTENT_LEN;

int cw_tls_size_buffers(bool datagram, bool tls13) {
    cw_board.dynamic_buffers = !datagram;
    return 0;
}
#else
size_t cw_in_content_bytes = CW_DEFAULT_TLS_IN_BYTES;
size_t cw_out_content_bytes = CW_DEFAULT_TLS_OUT_BYTES;

int cw_tls_size_buffers(bool datagram, bool tls13) {
    if (cw_board.dynamic_buffers && datagram) {
        return cw_fail("unsupported", "DTLS has no dynamic buffers");
    }
    if (!cw_board.keep_peer_certificate && tls13) {
        return cw_fail("unsupported", "TLS 1.3 must keep the peer's certificate");
    }
    cw_in_content_bytes = cw_board.tls_in_bytes;
    cw_out_content_bytes = cw_board.tls_out_bytes;
    return 0;
}
#endif

int mbedtls_ssl_setup(mbedtls_ssl_context *ssl, const mbedtls_ssl_config *conf) {
    cw_in_room_bytes = cw_board.dynamic_buffers ? 0 : cw_in_content_bytes;
    cw_out_room_bytes = cw_board.dynamic_buffers ? ALERT_BYTES : cw_out_content_bytes;
    return soft_mbedtls_ssl_setup(ssl, conf);
}

#ifndef CW_OWN_BUILD
/* DTLS passes over a message that is too large, and would wait for it for ever. */
int mbedtls_ssl_prepare_handshake_record(mbedtls_ssl_context *ssl) {
    const int result = soft_mbedtls_ssl_prepare_handshake_record(ssl);
    if (result == MBEDTLS_ERR_SSL_EARLY_MESSAGE && ssl->in_hslen > cw_in_content_bytes) {
        cw_fail_size("input", "a handshake message of the peer is too large for its input buffer",
                     ssl->in_hslen, cw_in_content_bytes);
        return MBEDTLS_ERR_SSL_BUFFER_TOO_SMALL;
    }
    return result;
}
#endif

/* ---- Without MBEDTLS_SSL_KEEP_PEER_CERTIFICATE ----
 *
 * The chain is parsed where it lies in the input buffer. Once it is verified, its first certificate
 * is hashed, and only its public key stays, until the peer's signature is checked. */

#ifndef CW_OWN_BUILD
int cw_keep_peer_certificate(void) { return cw_board.keep_peer_certificate; }

int mbedtls_ssl_parse_certificate(mbedtls_ssl_context *ssl) {
    const int result = soft_mbedtls_ssl_parse_certificate(ssl);
    mbedtls_x509_crt *chain = ssl->session_negotiate->peer_cert;
    if (result != 0 || cw_board.keep_peer_certificate || chain == NULL) {
        return result;
    }
    const mbedtls_x509_buf whole = chain->raw;
    mbedtls_x509_buf key = chain->pk_raw;
    uint8_t digest[32];
    mbedtls_x509_crt_free(chain);
    mbedtls_x509_crt_init(chain);
    const int hashed = mbedtls_sha256(whole.p, whole.len, digest, 0);
    return hashed != 0 ? hashed : mbedtls_pk_parse_subpubkey(&key.p, key.p + key.len, &chain->pk);
}

static void drop_peer_key(mbedtls_ssl_context *ssl) {
    mbedtls_x509_crt_free(ssl->session_negotiate->peer_cert);
    cw_free(ssl->session_negotiate->peer_cert);
    ssl->session_negotiate->peer_cert = NULL;
}
#endif

/* ---- Dynamic buffers, as in ESP-IDF's components/mbedtls/port/dynamic ----
 *
 * The input buffer is as large as the record in it. The output buffer has its full size, but only
 * while something is written. In between, they hold the sequence number and have room for an alert.
 */

#if MBEDTLS_VERSION_NUMBER < 0x03060300
#define EARLIER_FRAGMENTS(ssl) 0 /* It takes no handshake message in pieces. */
#else
#define EARLIER_FRAGMENTS(ssl) ((ssl)->badmac_seen_or_in_hsfraglen)
#endif

/* Moves a buffer, which is the first of `pointers`, with its first `kept` bytes. */
static int resize(unsigned char **const *pointers, size_t *room, size_t wanted, size_t kept) {
    unsigned char *old = *pointers[0];
    if (wanted == *room) {
        return 0;
    }
    unsigned char *made = cw_calloc(1, FRAMING + wanted);
    if (made == NULL) {
        return MBEDTLS_ERR_SSL_ALLOC_FAILED;
    }
    memcpy(made, old, kept);
    for (; *pointers != NULL; pointers++) {
        **pointers = made + (**pointers - old);
    }
    cw_free(old);
    *room = wanted;
    return 0;
}

static int resize_input(mbedtls_ssl_context *ssl, size_t wanted) {
    unsigned char **const pointers[] = {&ssl->in_buf, &ssl->in_ctr, &ssl->in_hdr, &ssl->in_len,
                                        &ssl->in_iv,  &ssl->in_msg, NULL};
    const size_t kept = (size_t)(ssl->in_hdr - ssl->in_buf) + ssl->in_left;
    return resize(pointers, &cw_in_room_bytes, wanted, kept);
}

static int resize_output(mbedtls_ssl_context *ssl, size_t wanted) {
    unsigned char **const pointers[] = {&ssl->out_buf, &ssl->out_ctr, &ssl->out_hdr, &ssl->out_len,
                                        &ssl->out_iv,  &ssl->out_msg, NULL};
    return resize(pointers, &cw_out_room_bytes, wanted, MBEDTLS_SSL_HEADER_LEN);
}

static int open_output(mbedtls_ssl_context *ssl) {
    return cw_board.dynamic_buffers ? resize_output(ssl, cw_out_content_bytes) : 0;
}

/* Gives up the buffers whose content is used up, and passes the result of a call on. */
static int release_buffers(mbedtls_ssl_context *ssl, int result) {
    if (!cw_board.dynamic_buffers || result < 0) {
        return result;
    }
    const bool has_more_messages = ssl->in_hslen != 0 && ssl->in_hslen < ssl->in_msglen;
    const bool is_unread = ssl->keep_current_message || ssl->in_offt != NULL || has_more_messages;
    const bool is_partial = ssl->in_left != 0 || EARLIER_FRAGMENTS(ssl) != 0;
    int error = is_unread || is_partial ? 0 : resize_input(ssl, 0);
    if (error == 0 && ssl->out_left == 0) {
        error = resize_output(ssl, ALERT_BYTES);
    }
    return error != 0 ? error : result;
}

/* Each record is fetched in two calls, and mbedTLS takes no pointer into it before the second. */
int mbedtls_ssl_fetch_input(mbedtls_ssl_context *ssl, size_t nb_want) {
    const int result = soft_mbedtls_ssl_fetch_input(ssl, nb_want);
    if (result != 0 || !cw_board.dynamic_buffers || nb_want != RECORD_HEADER) {
        return result;
    }
    const size_t earlier_fragments = EARLIER_FRAGMENTS(ssl);
    const size_t record = ((size_t)ssl->in_hdr[3] << 8U) | ssl->in_hdr[4];
    return resize_input(ssl, cw_min(earlier_fragments + record, cw_in_content_bytes));
}

static bool only_reads(const mbedtls_ssl_context *ssl) {
    const bool server = ssl->conf->endpoint == MBEDTLS_SSL_IS_SERVER;
    switch (ssl->state) {
    case MBEDTLS_SSL_CLIENT_HELLO:
    case MBEDTLS_SSL_CLIENT_CERTIFICATE:
    case MBEDTLS_SSL_CLIENT_KEY_EXCHANGE:
    case MBEDTLS_SSL_CLIENT_CERTIFICATE_VERIFY:
    case MBEDTLS_SSL_CLIENT_CHANGE_CIPHER_SPEC:
    case MBEDTLS_SSL_CLIENT_FINISHED:
        return server;
    case MBEDTLS_SSL_SERVER_HELLO:
    case MBEDTLS_SSL_ENCRYPTED_EXTENSIONS:
    case MBEDTLS_SSL_SERVER_CERTIFICATE:
    case MBEDTLS_SSL_SERVER_KEY_EXCHANGE:
    case MBEDTLS_SSL_CERTIFICATE_REQUEST:
    case MBEDTLS_SSL_SERVER_HELLO_DONE:
    case MBEDTLS_SSL_NEW_SESSION_TICKET:
    case MBEDTLS_SSL_TLS1_3_NEW_SESSION_TICKET:
    case MBEDTLS_SSL_SERVER_CHANGE_CIPHER_SPEC:
    case MBEDTLS_SSL_SERVER_FINISHED:
        return !server;
    case MBEDTLS_SSL_CERTIFICATE_VERIFY:
        return server && ssl->tls_version == MBEDTLS_SSL_VERSION_TLS1_2;
    default:
        return false;
    }
}

int mbedtls_ssl_handshake_step(mbedtls_ssl_context *ssl) {
    const bool server = ssl->conf->endpoint == MBEDTLS_SSL_IS_SERVER;
    const bool checks_signature =
        ssl->state == (server ? MBEDTLS_SSL_CERTIFICATE_VERIFY : MBEDTLS_SSL_SERVER_KEY_EXCHANGE);
    int result = only_reads(ssl) ? 0 : open_output(ssl);
    if (result == 0) {
        result = soft_mbedtls_ssl_handshake_step(ssl);
    }
#ifndef CW_OWN_BUILD
    if (result == 0 && checks_signature && !cw_board.keep_peer_certificate) {
        drop_peer_key(ssl);
    }
#endif
    return release_buffers(ssl, result);
}

int mbedtls_ssl_read(mbedtls_ssl_context *ssl, unsigned char *buf, size_t len) {
    return release_buffers(ssl, soft_mbedtls_ssl_read(ssl, buf, len));
}

int mbedtls_ssl_write(mbedtls_ssl_context *ssl, const unsigned char *buf, size_t len) {
    const int result = open_output(ssl);
    return result != 0 ? result : release_buffers(ssl, soft_mbedtls_ssl_write(ssl, buf, len));
}
