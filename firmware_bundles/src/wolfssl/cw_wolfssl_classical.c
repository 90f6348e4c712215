/* wolfSSL's primitives that a classical handshake is made of. Inputs and results are mbedTLS's. */
#include "cw_wolfssl.h"

#include "wolfssl/wolfcrypt/aes.h"
#include "wolfssl/wolfcrypt/ecc.h"
#include "wolfssl/wolfcrypt/hash.h"
#include "wolfssl/wolfcrypt/hmac.h"

const CwSetting CW_CLASSICAL_SETTINGS[] = {CW_SETTING_CURVE, CW_SETTINGS_END};

enum { DIGEST = 32, NONCE = 12, TAG = 16 };
enum { ENCRYPT, DECRYPT };
enum { NOTHING, SIGNATURE, POINT_AND_SHARED };

#ifdef HAVE_AESGCM
static int given(bool well) { return well ? 0 : cw_fail("setting", "an input has a wrong length"); }

static int prepare_gcm(void) {
    const size_t size = cw_job.message.size;
    CW_TRY(given(cw_job.iv.size == NONCE && (cw_job.variant == ENCRYPT || size >= TAG)));
    return cw_job_state(sizeof(Aes), NULL) ||
           cw_crypto(wc_AesInit(cw_job.state, NULL, INVALID_DEVID)) ||
           cw_crypto(wc_AesGcmSetKey(cw_job.state, cw_job.secret.data, cw_job.secret.size)) ||
           cw_output_resize(cw_job.variant == ENCRYPT ? size + TAG : size - TAG);
}

static int gcm_encrypt(void) {
    const CwBytes text = cw_job.message;
    return cw_crypto(wc_AesGcmEncrypt(cw_job.state, cw_output.data, text.data, text.size,
                                      cw_job.iv.data, NONCE, cw_output.data + text.size, TAG, NULL,
                                      0));
}
#endif

#ifdef CW_WITH_GCM_DECRYPT
static int gcm_decrypt(void) {
    const uint8_t *text = cw_job.message.data;
    return cw_crypto(wc_AesGcmDecrypt(cw_job.state, cw_output.data, text, cw_output.size,
                                      cw_job.iv.data, NONCE, text + cw_output.size, TAG, NULL, 0));
}
#endif

static int digest_message(uint8_t digest[DIGEST]) {
#ifndef NO_HASH_WRAPPER
    return cw_crypto(wc_Sha256Hash(cw_job.message.data, cw_job.message.size, digest));
#else
    wc_Sha256 state;
    return cw_crypto(wc_InitSha256(&state)) ||
           cw_crypto(wc_Sha256Update(&state, cw_job.message.data, cw_job.message.size)) ||
           cw_crypto(wc_Sha256Final(&state, digest));
#endif
}

static int prepare_hash(void) { return cw_output_resize(DIGEST); }
static int hash(void) { return digest_message(cw_output.data); }

#ifndef NO_HMAC
static int hmac(void) {
    Hmac state;
    const int result =
        cw_crypto(wc_HmacInit(&state, NULL, INVALID_DEVID)) ||
        cw_crypto(wc_HmacSetKey(&state, WC_SHA256, cw_job.secret.data, cw_job.secret.size)) ||
        cw_crypto(wc_HmacUpdate(&state, cw_job.message.data, cw_job.message.size)) ||
        cw_crypto(wc_HmacFinal(&state, cw_output.data));
    wc_HmacFree(&state);
    return result;
}
#endif

#ifdef CW_WITH_CURVES
typedef struct {
    WC_RNG random;
    ecc_key own, peer;
    mp_int r, s;
    int curve;
    word32 size;
} Curve;

static Curve *curve(void) { return cw_job.state; }

static void release_curve(void) {
    wc_ecc_free(&curve()->own);
    wc_ecc_free(&curve()->peer);
#ifdef USE_INTEGER_HEAP_MATH
    mp_free(&curve()->r);
    mp_free(&curve()->s);
#endif
#ifndef WC_NO_RNG
    wc_FreeRng(&curve()->random);
#endif
}

static int start_random(Curve *keys) {
#ifndef WC_NO_RNG
    return cw_crypto(wc_InitRng(&keys->random));
#else
    return 0;
#endif
}

static int load_keys(Curve *keys) {
    const CwBytes secret = cw_job.secret;
    const CwBytes point = cw_job.public_key;
    CW_TRY(secret.size > 0 && cw_crypto(wc_ecc_import_private_key_ex(secret.data, secret.size, NULL,
                                                                     0, &keys->own, keys->curve)));
    return point.size > 0
               ? cw_crypto(wc_ecc_import_x963_ex(point.data, point.size, &keys->peer, keys->curve))
               : 0;
}

static int prepare_curve(void) {
    const uint32_t number = cw_number(CW_SETTING_CURVE);
    if (number != WOLFSSL_ECC_SECP256R1 && number != WOLFSSL_ECC_SECP384R1) {
        return cw_fail("unsupported", "this wolfSSL does not support the curve");
    }
    CW_TRY(cw_job_state(sizeof(Curve), release_curve));
    Curve *keys = curve();
    keys->curve = number == WOLFSSL_ECC_SECP256R1 ? ECC_SECP256R1 : ECC_SECP384R1;
    keys->size = (word32)wc_ecc_get_curve_size_from_id(keys->curve);
    const size_t sizes[] = {0, 2 * (size_t)keys->size, (3 * (size_t)keys->size) + 1};
    return start_random(keys) || cw_crypto(wc_ecc_init(&keys->own)) ||
           cw_crypto(wc_ecc_init(&keys->peer)) || cw_crypto(mp_init(&keys->r)) ||
           cw_crypto(mp_init(&keys->s)) || load_keys(keys) ||
           cw_output_resize(sizes[cw_job.variant]);
}
#endif

#ifdef CW_WITH_ECDSA_SIGN
static int ecdsa_sign(void) {
    Curve *keys = curve();
    const int size = (int)keys->size;
    uint8_t digest[DIGEST];
    return digest_message(digest) ||
           cw_crypto(wc_ecc_sign_hash_ex(digest, DIGEST, &keys->random, &keys->own, &keys->r,
                                         &keys->s)) ||
           cw_crypto(mp_to_unsigned_bin_len(&keys->r, cw_output.data, size)) ||
           cw_crypto(mp_to_unsigned_bin_len(&keys->s, cw_output.data + size, size));
}
#endif

#ifdef CW_WITH_ECDSA_VERIFY
static int ecdsa_verify(void) {
    Curve *keys = curve();
    const size_t size = cw_job.signature.size / 2;
    uint8_t digest[DIGEST];
    int good = 0;
    return digest_message(digest) ||
           cw_crypto(mp_read_unsigned_bin(&keys->r, cw_job.signature.data, size)) ||
           cw_crypto(mp_read_unsigned_bin(&keys->s, cw_job.signature.data + size, size)) ||
           cw_crypto(
               wc_ecc_verify_hash_ex(&keys->r, &keys->s, digest, DIGEST, &good, &keys->peer)) ||
           cw_crypto(good ? 0 : SIG_VERIFY_E);
}
#endif

#ifdef CW_WITH_ECDHE
static int ecdhe(void) {
    Curve *keys = curve();
    word32 point_bytes = (2 * keys->size) + 1;
    word32 shared_bytes = keys->size;
    wc_ecc_free(&keys->own);
    return cw_crypto(wc_ecc_init(&keys->own)) ||
           cw_crypto(wc_ecc_make_key_ex(&keys->random, (int)keys->size, &keys->own, keys->curve)) ||
           cw_crypto(wc_ecc_set_rng(&keys->own, &keys->random)) ||
           cw_crypto(wc_ecc_export_x963(&keys->own, cw_output.data, &point_bytes)) ||
           cw_crypto(wc_ecc_shared_secret(&keys->own, &keys->peer, cw_output.data + point_bytes,
                                          &shared_bytes));
}
#endif

const CwPrimitive CW_WOLFSSL_CLASSICAL[] = {
#ifdef HAVE_AESGCM
    {"aes-gcm-encrypt", prepare_gcm, gcm_encrypt, ENCRYPT},
#endif
#ifdef CW_WITH_GCM_DECRYPT
    {"aes-gcm-decrypt", prepare_gcm, gcm_decrypt, DECRYPT},
#endif
    {"sha256", prepare_hash, hash, 0},
#ifndef NO_HMAC
    {"hmac-sha256", prepare_hash, hmac, 0},
#endif
#ifdef CW_WITH_ECDSA_SIGN
    {"ecdsa-sign", prepare_curve, ecdsa_sign, SIGNATURE},
#endif
#ifdef CW_WITH_ECDSA_VERIFY
    {"ecdsa-verify", prepare_curve, ecdsa_verify, NOTHING},
#endif
#ifdef CW_WITH_ECDHE
    {"ecdhe", prepare_curve, ecdhe, POINT_AND_SHARED},
#endif
    {NULL, NULL, NULL, 0},
};
