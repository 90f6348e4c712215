/* How each end authenticates to wolfSSL: by certificates, a raw public key or a shared key. */
#include "cw_wolfssl.h"

#include "wolfssl/wolfcrypt/ed25519.h"

const CwSetting CW_CREDENTIALS_SETTINGS[] = {
    CW_SETTING_CA,           CW_SETTING_CERTIFICATE, CW_SETTING_PRIVATE_KEY, CW_SETTING_PSK,
    CW_SETTING_PSK_IDENTITY, CW_SETTING_RAW_KEY,     CW_SETTING_SUITE,       CW_SETTINGS_END};

#ifdef CW_WITH_TLS

enum { DER = WOLFSSL_FILETYPE_ASN1, LONGEST_SEED_DER = 64 };

#ifndef NO_PSK
static unsigned give_key(unsigned char *key, unsigned room) {
    const CwBytes psk = cw_bytes(CW_SETTING_PSK);
    if (psk.size > room) {
        return 0;
    }
    memcpy(key, psk.data, psk.size);
    return psk.size;
}

static unsigned as_client(WOLFSSL *ssl, const char *hint, char *identity, unsigned most,
                          unsigned char *key, unsigned room) {
    const CwBytes name = cw_bytes(CW_SETTING_PSK_IDENTITY);
    (void)ssl;
    (void)hint;
    if (name.size >= most) {
        return 0;
    }
    memcpy(identity, name.data, name.size + 1);
    return give_key(key, room);
}

static unsigned as_server(WOLFSSL *ssl, const char *identity, unsigned char *key, unsigned room) {
    (void)ssl;
    return cw_equal(identity, cw_text(CW_SETTING_PSK_IDENTITY)) ? give_key(key, room) : 0;
}

#ifdef WOLFSSL_TLS13
/* In TLS 1.3 a shared key belongs to a suite: the only one that is allowed. */
static const char *suite_name(void) {
    const uint32_t suite = cw_number(CW_SETTING_SUITE);
    return wolfSSL_get_cipher_name_from_suite((uint8_t)(suite >> 8U), (uint8_t)suite);
}

static unsigned as_tls13_client(WOLFSSL *ssl, const char *hint, char *identity, unsigned most,
                                unsigned char *key, unsigned room, const char **suite) {
    *suite = suite_name();
    return as_client(ssl, hint, identity, most, key, room);
}

static unsigned as_tls13_server(WOLFSSL *ssl, const char *identity, unsigned char *key,
                                unsigned room, const char **suite) {
    *suite = suite_name();
    return as_server(ssl, identity, key, room);
}
#endif

static void share_key(WOLFSSL_CTX *context, bool server) {
#ifdef WOLFSSL_TLS13
    const bool tls13 = cw_number(CW_SETTING_SUITE) >> 8U == 0x13;
    if (server && tls13) {
        wolfSSL_CTX_set_psk_server_tls13_callback(context, as_tls13_server);
    } else if (server) {
        wolfSSL_CTX_set_psk_server_callback(context, as_server);
    } else if (tls13) {
        wolfSSL_CTX_set_psk_client_tls13_callback(context, as_tls13_client);
    } else {
        wolfSSL_CTX_set_psk_client_callback(context, as_client);
    }
#else
    if (server) {
        wolfSSL_CTX_set_psk_server_callback(context, as_server);
    } else {
        wolfSSL_CTX_set_psk_client_callback(context, as_client);
    }
#endif
}
#endif

#ifndef NO_CERTS
static int use_key(WOLFSSL_CTX *context, CwBytes key) {
    return cw_succeeded(wolfSSL_CTX_use_PrivateKey_buffer(context, key.data, (long)key.size, DER),
                        "certificate", "the private key cannot be read");
}

#if defined(CW_WITH_ML_DSA_SIGN) && !defined(WOLFSSL_MLDSA_NO_ASN1)
/* wolfSSL decodes its key in every handshake, and an ML-DSA seed would be expanded each time.
 * Returns 1 if the key is no such seed. */
static int use_expanded_key(WOLFSSL_CTX *context, CwBytes seed) {
    wc_MlDsaKey *key = cw_calloc(1, sizeof *key);
    word32 at = 0;
    int result = 1;
    CW_TRY(key == NULL);
    if (wc_MlDsaKey_Init(key, NULL, INVALID_DEVID) == 0 &&
        wc_MlDsaKey_PrivateKeyDecode(key, seed.data, seed.size, &at) == 0) {
        const int size = wc_MlDsaKey_PrivateKeyToDer(key, NULL, 0);
        uint8_t *der = size > 0 ? cw_calloc(1, (size_t)size) : NULL;
        result = der != NULL && wc_MlDsaKey_PrivateKeyToDer(key, der, (word32)size) == size
                     ? use_key(context, (CwBytes){der, (size_t)size})
                     : cw_fail("certificate", "the private key cannot be expanded");
        cw_wipe(der, der != NULL ? (size_t)size : 0);
        cw_free(der);
    }
    wc_MlDsaKey_Free(key);
    cw_free(key);
    return result;
}
#else
#define use_expanded_key(context, seed) 1
#endif

#if defined(HAVE_ED25519_SIGN) && defined(HAVE_ED25519_KEY_IMPORT) &&                              \
    defined(HAVE_ED25519_KEY_EXPORT)
/* Ed25519 signs with both halves, and a raw key leaves no certificate to take the other from.
 * Returns 1 if the key is no such seed. */
static int use_key_pair(WOLFSSL_CTX *context, CwBytes seed) {
    ed25519_key key;
    uint8_t der[2 * LONGEST_SEED_DER];
    word32 at = 0;
    int result = 1;
    if (wc_ed25519_init(&key) == 0 &&
        wc_Ed25519PrivateKeyDecode(seed.data, &at, &key, seed.size) == 0 &&
        wc_ed25519_make_public(&key, key.p, ED25519_PUB_KEY_SIZE) == 0) {
        const int size = wc_Ed25519KeyToDer(&key, der, sizeof der);
        result = use_key(context, (CwBytes){der, size > 0 ? (size_t)size : 0});
    }
    cw_wipe(der, sizeof der);
    wc_ed25519_free(&key);
    return result;
}
#else
#define use_key_pair(context, seed) 1
#endif

static int identify(WOLFSSL_CTX *context, CwBytes key, bool raw) {
    const CwBytes own = cw_bytes(CW_SETTING_CERTIFICATE);
    CW_TRY(cw_succeeded((raw ? wolfSSL_CTX_use_certificate_buffer
                             : wolfSSL_CTX_use_certificate_chain_buffer_format)(
                            context, own.data, (long)own.size, DER),
                        "certificate", "a certificate cannot be read"));
    int result = key.size <= LONGEST_SEED_DER ? use_key_pair(context, key) : 1;
    result = result == 1 && key.size <= LONGEST_SEED_DER ? use_expanded_key(context, key) : result;
    return result == 1 ? use_key(context, key) : result;
}

/* Each root is a SEQUENCE whose length takes two bytes. */
static int trust_roots(WOLFSSL_CTX *context, CwBytes der) {
    while (der.size > 4) {
        const size_t size = cw_min(der.size, 4 + ((size_t)der.data[2] << 8U) + der.data[3]);
        CW_TRY(cw_succeeded(wolfSSL_CTX_load_verify_buffer(context, der.data, (long)size, DER),
                            "certificate", "a certificate cannot be read"));
        der = (CwBytes){der.data + size, der.size - size};
    }
    return 0;
}

#ifdef CW_WITH_RAW_KEYS
static int use_raw_keys(WOLFSSL_CTX *context, CwBytes trusted, bool mutual) {
    static const char RAW[] = {WOLFSSL_CERT_TYPE_RPK};
    const bool set =
        wolfSSL_CTX_set_server_cert_type(context, RAW, 1) == WOLFSSL_SUCCESS &&
        (!mutual || wolfSSL_CTX_set_client_cert_type(context, RAW, 1) == WOLFSSL_SUCCESS) &&
        (trusted.size == 0 ||
         wolfSSL_CTX_set_expected_rpk(context, trusted.data, trusted.size) == WOLFSSL_SUCCESS);
    return set ? 0 : cw_fail("certificate", "the raw key cannot be used");
}
#else
#define use_raw_keys(context, trusted, mutual) CW_LEFT_OUT("raw public keys")
#endif

#endif /* NO_CERTS */

int cw_wolfssl_credentials(WOLFSSL_CTX *context, bool server) {
    const CwBytes key = cw_bytes(CW_SETTING_PRIVATE_KEY);
    const CwBytes trusted = cw_bytes(CW_SETTING_CA);
    const bool raw = cw_number(CW_SETTING_RAW_KEY) != 0;
    if (cw_bytes(CW_SETTING_PSK).size > 0) {
#ifndef NO_PSK
        share_key(context, server);
#else
        return CW_LEFT_OUT("pre-shared keys");
#endif
    }
#ifndef NO_CERTS
    CW_TRY(raw ? use_raw_keys(context, trusted, (server ? trusted : key).size > 0)
               : trust_roots(context, trusted));
    CW_TRY(key.size > 0 ? identify(context, key, raw) : 0);
    wolfSSL_CTX_set_verify(context,
                           server && trusted.size == 0
                               ? WOLFSSL_VERIFY_NONE
                               : WOLFSSL_VERIFY_PEER | WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                           NULL);
    return 0;
#else
    return raw || key.size > 0 || trusted.size > 0 ? CW_LEFT_OUT("certificates") : 0;
#endif
}

#endif /* CW_WITH_TLS */
