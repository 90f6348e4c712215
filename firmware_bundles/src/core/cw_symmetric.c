/* Ciphers, hashes and MACs as primitives. */
#include "cw_primitive.h"
#include "mbedtls/aes.h"
#include "mbedtls/cipher.h"
#include "mbedtls/md.h"

enum { BLOCK = 16, NONCE = 12, TAG = 16, DECRYPT = 0x100, CHACHA = 0x80, MODE = 0x7F };

static bool decrypts(void) { return (cw_job.variant & DECRYPT) != 0; }
static int direction(void) { return decrypts() ? MBEDTLS_AES_DECRYPT : MBEDTLS_AES_ENCRYPT; }
static unsigned key_bits(void) { return (unsigned)(8 * cw_job.secret.size); }
static int wrong_length(void) { return cw_fail("setting", "an input has a wrong length"); }

static void release_aes(void) { mbedtls_aes_free(cw_job.state); }

static int set_key(void) {
#ifdef MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
    return cw_crypto(mbedtls_aes_setkey_enc(cw_job.state, cw_job.secret.data, key_bits()));
#else
    const bool inverse = decrypts() && (cw_job.variant & MODE) != MBEDTLS_MODE_CTR;
    return cw_crypto(inverse
                         ? mbedtls_aes_setkey_dec(cw_job.state, cw_job.secret.data, key_bits())
                         : mbedtls_aes_setkey_enc(cw_job.state, cw_job.secret.data, key_bits()));
#endif
}

static int prepare_aes(void) {
    const bool ragged = cw_job.message.size % BLOCK != 0;
    if (cw_job.iv.size != BLOCK || (ragged && (cw_job.variant & MODE) != MBEDTLS_MODE_CTR)) {
        return wrong_length();
    }
    CW_TRY(cw_job_state(sizeof(mbedtls_aes_context), release_aes));
    mbedtls_aes_init(cw_job.state);
    return set_key() || cw_output_resize(cw_job.message.size);
}

static int ecb(void) {
    for (size_t at = 0; at < cw_job.message.size; at += BLOCK) {
        CW_TRY(cw_crypto(mbedtls_aes_crypt_ecb(cw_job.state, direction(), cw_job.message.data + at,
                                               cw_output.data + at)));
    }
    return 0;
}

/* The block that proves the schedule is encrypted once, before the loop. */
static int prepare_key_setup(void) { return prepare_aes() || ecb(); }

#ifdef MBEDTLS_CIPHER_MODE_CBC
static int cbc(void) {
    uint8_t iv[BLOCK];
    memcpy(iv, cw_job.iv.data, BLOCK);
    return cw_crypto(mbedtls_aes_crypt_cbc(cw_job.state, direction(), cw_job.message.size, iv,
                                           cw_job.message.data, cw_output.data));
}
#endif

#ifdef MBEDTLS_CIPHER_MODE_CTR
static int ctr(void) {
    uint8_t counter[BLOCK];
    uint8_t block[BLOCK];
    size_t offset = 0;
    memcpy(counter, cw_job.iv.data, BLOCK);
    return cw_crypto(mbedtls_aes_crypt_ctr(cw_job.state, cw_job.message.size, &offset, counter,
                                           block, cw_job.message.data, cw_output.data));
}
#endif

#ifdef MBEDTLS_CIPHER_MODE_AEAD
static void release_aead(void) { mbedtls_cipher_free(cw_job.state); }

static int prepare_aead(void) {
    const mbedtls_cipher_info_t *info =
        (cw_job.variant & CHACHA) != 0
            ? mbedtls_cipher_info_from_type(MBEDTLS_CIPHER_CHACHA20_POLY1305)
            : mbedtls_cipher_info_from_values(MBEDTLS_CIPHER_ID_AES, (int)key_bits(),
                                              (mbedtls_cipher_mode_t)(cw_job.variant & MODE));
    if (info == NULL) {
        return cw_fail("unsupported", "this mbedTLS does not support the cipher");
    }
    CW_TRY(cw_job.iv.size != NONCE || (decrypts() && cw_job.message.size < TAG) ? wrong_length()
                                                                                : 0);
    CW_TRY(cw_job_state(sizeof(mbedtls_cipher_context_t), release_aead));
    CW_TRY(cw_crypto(mbedtls_cipher_setup(cw_job.state, info)));
    CW_TRY(cw_crypto(mbedtls_cipher_setkey(cw_job.state, cw_job.secret.data, (int)key_bits(),
                                           decrypts() ? MBEDTLS_DECRYPT : MBEDTLS_ENCRYPT)));
    return cw_output_resize(decrypts() ? cw_job.message.size - TAG : cw_job.message.size + TAG);
}

static int aead(void) {
    size_t size = 0;
    return cw_crypto(
        (decrypts() ? mbedtls_cipher_auth_decrypt_ext : mbedtls_cipher_auth_encrypt_ext)(
            cw_job.state, cw_job.iv.data, NONCE, NULL, 0, cw_job.message.data, cw_job.message.size,
            cw_output.data, cw_output.size, &size, TAG));
}
#endif

static const mbedtls_md_info_t *hash_info(void) {
    return mbedtls_md_info_from_type((mbedtls_md_type_t)cw_job.variant);
}

static int prepare_hash(void) {
    return hash_info() != NULL ? cw_output_resize(mbedtls_md_get_size(hash_info()))
                               : cw_fail("unsupported", "this mbedTLS does not support the hash");
}

static int hash(void) {
    return cw_crypto(
        mbedtls_md(hash_info(), cw_job.message.data, cw_job.message.size, cw_output.data));
}

static int hmac(void) {
    return cw_crypto(mbedtls_md_hmac(hash_info(), cw_job.secret.data, cw_job.secret.size,
                                     cw_job.message.data, cw_job.message.size, cw_output.data));
}

#define BOTH_WAYS(name, prepare, step, variant)                                                    \
    {name "-encrypt", prepare, step, variant}, {                                                   \
        name "-decrypt", prepare, step, (variant) | DECRYPT                                        \
    }

const CwPrimitive CW_SYMMETRIC[] = {
#ifdef MBEDTLS_AES_C
    {"aes-key-setup", prepare_key_setup, set_key, MBEDTLS_MODE_ECB},
#ifndef MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
    BOTH_WAYS("aes-ecb", prepare_aes, ecb, MBEDTLS_MODE_ECB),
#endif
#ifdef MBEDTLS_CIPHER_MODE_CBC
    BOTH_WAYS("aes-cbc", prepare_aes, cbc, MBEDTLS_MODE_CBC),
#endif
#ifdef MBEDTLS_CIPHER_MODE_CTR
    BOTH_WAYS("aes-ctr", prepare_aes, ctr, MBEDTLS_MODE_CTR),
#endif
#endif
#ifdef MBEDTLS_CIPHER_C
#ifdef MBEDTLS_CCM_C
    BOTH_WAYS("aes-ccm", prepare_aead, aead, MBEDTLS_MODE_CCM),
#endif
#ifdef MBEDTLS_GCM_C
    BOTH_WAYS("aes-gcm", prepare_aead, aead, MBEDTLS_MODE_GCM),
#endif
#ifdef MBEDTLS_CHACHAPOLY_C
    BOTH_WAYS("chacha20-poly1305", prepare_aead, aead, CHACHA),
#endif
#endif
#ifdef MBEDTLS_MD_C
#ifdef MBEDTLS_MD5_C
    {"md5", prepare_hash, hash, MBEDTLS_MD_MD5},
#endif
#ifdef MBEDTLS_SHA1_C
    {"sha1", prepare_hash, hash, MBEDTLS_MD_SHA1},
    {"hmac-sha1", prepare_hash, hmac, MBEDTLS_MD_SHA1},
#endif
#ifdef MBEDTLS_SHA224_C
    {"sha224", prepare_hash, hash, MBEDTLS_MD_SHA224},
#endif
#ifdef MBEDTLS_SHA256_C
    {"sha256", prepare_hash, hash, MBEDTLS_MD_SHA256},
    {"hmac-sha256", prepare_hash, hmac, MBEDTLS_MD_SHA256},
#endif
#ifdef MBEDTLS_SHA384_C
    {"sha384", prepare_hash, hash, MBEDTLS_MD_SHA384},
    {"hmac-sha384", prepare_hash, hmac, MBEDTLS_MD_SHA384},
#endif
#ifdef MBEDTLS_SHA512_C
    {"sha512", prepare_hash, hash, MBEDTLS_MD_SHA512},
    {"hmac-sha512", prepare_hash, hmac, MBEDTLS_MD_SHA512},
#endif
#ifdef MBEDTLS_SHA3_C
    {"sha3-224", prepare_hash, hash, MBEDTLS_MD_SHA3_224},
    {"sha3-256", prepare_hash, hash, MBEDTLS_MD_SHA3_256},
    {"sha3-384", prepare_hash, hash, MBEDTLS_MD_SHA3_384},
    {"sha3-512", prepare_hash, hash, MBEDTLS_MD_SHA3_512},
#endif
#endif
    {NULL, NULL, NULL, 0},
};
