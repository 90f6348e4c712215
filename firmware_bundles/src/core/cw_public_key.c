/* RSA and elliptic curves as primitives. Signatures are over the SHA-256 of the message. */
#include "cw_keys.h"
#include "mbedtls/ecdsa.h"
#include "mbedtls/sha256.h"

const CwSetting CW_PUBLIC_KEY_SETTINGS[] = {CW_SETTING_BITS, CW_SETTINGS_END};

enum { DIGEST = 32, EXPONENT = 65537 };
enum { NOTHING, KEY_PAIR, SIGNATURE, SHARED, POINT_AND_SHARED };

static int digest_message(uint8_t digest[DIGEST]) {
    return cw_crypto(mbedtls_sha256(cw_job.message.data, cw_job.message.size, digest, 0));
}

#if defined(MBEDTLS_RSA_C) && defined(MBEDTLS_PK_PARSE_C)
static void release_rsa(void) { mbedtls_pk_free(cw_job.state); }
static mbedtls_rsa_context *rsa(void) {
    return mbedtls_pk_rsa(*(mbedtls_pk_context *)cw_job.state);
}

static int prepare_rsa(void) {
    CW_TRY(cw_job_state(sizeof(mbedtls_pk_context), release_rsa));
    CW_TRY(cw_rsa_load(cw_job.state, cw_job.variant));
    return cw_output_resize(mbedtls_rsa_get_len(rsa()));
}

static int need_block(CwBytes block) {
    return block.size == mbedtls_rsa_get_len(rsa()) ? 0
                                                    : cw_fail("setting", "a block is cut short");
}

static int rsa_sign(void) {
    uint8_t digest[DIGEST];
    return digest_message(digest) ||
           cw_crypto(mbedtls_rsa_pkcs1_sign(rsa(), cw_random, NULL, MBEDTLS_MD_SHA256, DIGEST,
                                            digest, cw_output.data));
}

static int rsa_verify(void) {
    uint8_t digest[DIGEST];
    cw_output.size = 0;
    return need_block(cw_job.signature) || digest_message(digest) ||
           cw_crypto(mbedtls_rsa_pkcs1_verify(rsa(), MBEDTLS_MD_SHA256, DIGEST, digest,
                                              cw_job.signature.data));
}

static int rsa_encrypt(void) {
    return cw_crypto(mbedtls_rsa_pkcs1_encrypt(rsa(), cw_random, NULL, cw_job.message.size,
                                               cw_job.message.data, cw_output.data));
}

static int rsa_decrypt(void) {
    return need_block(cw_job.message) ||
           cw_crypto(mbedtls_rsa_pkcs1_decrypt(rsa(), cw_random, NULL, &cw_output.size,
                                               cw_job.message.data, cw_output.data,
                                               mbedtls_rsa_get_len(rsa())));
}
#endif

#if defined(MBEDTLS_RSA_C) && defined(MBEDTLS_GENPRIME)
static int prepare_rsa_keygen(void) { return cw_output_resize(cw_number(CW_SETTING_BITS) / 8); }

/* The search for primes can take minutes, and draws at each candidate: so Stop is heard here. */
static int stoppable_random(void *unused, unsigned char *data, size_t size) {
    return cw_check_stop() != 0 ? MBEDTLS_ERR_RSA_RNG_FAILED : cw_random(unused, data, size);
}

static int rsa_keygen(void) {
    const size_t half = cw_output.size / 2;
    mbedtls_rsa_context key;
    mbedtls_rsa_init(&key);
    const int result =
        cw_crypto(
            mbedtls_rsa_gen_key(&key, stoppable_random, NULL, (unsigned)(16 * half), EXPONENT)) ||
        cw_crypto(mbedtls_rsa_export_raw(&key, NULL, 0, cw_output.data, half, cw_output.data + half,
                                         half, NULL, 0, NULL, 0));
    mbedtls_rsa_free(&key);
    return result;
}
#endif

static CwCurveKeys *keys(void) { return cw_job.state; }
static void release_curve(void) { cw_curve_free(keys()); }

static int prepare_curve(void) {
    CW_TRY(cw_job_state(sizeof(CwCurveKeys), release_curve) || cw_curve_load(keys()));
    const size_t sizes[] = {
        [NOTHING] = 0,
        [KEY_PAIR] = keys()->order_bytes + keys()->point_bytes,
        [SIGNATURE] = 2 * keys()->order_bytes,
        [SHARED] = keys()->field_bytes,
        [POINT_AND_SHARED] = keys()->point_bytes + keys()->field_bytes,
    };
    return cw_output_resize(sizes[cw_job.variant]);
}

static int ec_keygen(void) {
    return cw_curve_generate(keys(), cw_output.data + keys()->order_bytes) ||
           cw_crypto((keys()->montgomery ? mbedtls_mpi_write_binary_le : mbedtls_mpi_write_binary)(
               &keys()->secret, cw_output.data, keys()->order_bytes));
}

static int sign_into(mbedtls_mpi *r, mbedtls_mpi *s, const uint8_t *digest) {
    const size_t size = keys()->order_bytes;
    return cw_crypto(mbedtls_ecdsa_sign(&keys()->group, r, s, &keys()->secret, digest, DIGEST,
                                        cw_random, NULL)) ||
           cw_crypto(mbedtls_mpi_write_binary(r, cw_output.data, size)) ||
           cw_crypto(mbedtls_mpi_write_binary(s, cw_output.data + size, size));
}

static int verify_with(mbedtls_mpi *r, mbedtls_mpi *s, const uint8_t *digest) {
    const size_t size = cw_job.signature.size / 2;
    return cw_crypto(mbedtls_mpi_read_binary(r, cw_job.signature.data, size)) ||
           cw_crypto(mbedtls_mpi_read_binary(s, cw_job.signature.data + size, size)) ||
           cw_crypto(mbedtls_ecdsa_verify(&keys()->group, digest, DIGEST, &keys()->peer, r, s));
}

static int ecdsa(void) {
    uint8_t digest[DIGEST];
    mbedtls_mpi r;
    mbedtls_mpi s;
    mbedtls_mpi_init(&r);
    mbedtls_mpi_init(&s);
    const int result = digest_message(digest) ||
                       (cw_job.variant == SIGNATURE ? sign_into : verify_with)(&r, &s, digest);
    mbedtls_mpi_free(&r);
    mbedtls_mpi_free(&s);
    return result;
}

static int ecdh(void) { return cw_curve_agree(keys(), cw_output.data); }

static int ecdhe(void) {
    return cw_curve_generate(keys(), cw_output.data) ||
           cw_curve_agree(keys(), cw_output.data + keys()->point_bytes);
}

const CwPrimitive CW_PUBLIC_KEY[] = {
#if defined(MBEDTLS_RSA_C) && defined(MBEDTLS_GENPRIME)
    {"rsa-keygen", prepare_rsa_keygen, rsa_keygen, 0},
#endif
#if defined(MBEDTLS_RSA_C) && defined(MBEDTLS_PK_PARSE_C) && defined(MBEDTLS_SHA256_C)
#ifdef MBEDTLS_PKCS1_V15
    {"rsa-sign", prepare_rsa, rsa_sign, MBEDTLS_RSA_PKCS_V15},
    {"rsa-verify", prepare_rsa, rsa_verify, MBEDTLS_RSA_PKCS_V15},
#endif
#ifdef MBEDTLS_PKCS1_V21
    {"rsa-encrypt", prepare_rsa, rsa_encrypt, MBEDTLS_RSA_PKCS_V21},
    {"rsa-decrypt", prepare_rsa, rsa_decrypt, MBEDTLS_RSA_PKCS_V21},
#endif
#endif
#ifdef MBEDTLS_ECDH_C
    {"ec-keygen", prepare_curve, ec_keygen, KEY_PAIR},
#endif
#if defined(MBEDTLS_ECDSA_C) && defined(MBEDTLS_SHA256_C)
    {"ecdsa-sign", prepare_curve, ecdsa, SIGNATURE},
    {"ecdsa-verify", prepare_curve, ecdsa, NOTHING},
#endif
#ifdef MBEDTLS_ECDH_C
    {"ecdh", prepare_curve, ecdh, SHARED},
    {"ecdhe", prepare_curve, ecdhe, POINT_AND_SHARED},
#endif
    {NULL, NULL, NULL, 0},
};
