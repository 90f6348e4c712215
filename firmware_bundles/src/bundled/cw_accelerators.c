/* Hands mbedTLS's heavy operations to the chip while an accelerator is switched on.
 *
 * The same operations go to the chip as under ESP-IDF's drivers, and at the same widths, even where
 * software would be quicker: the figures are to hold for products built on those.
 *
 * A limb is taken as an array of 32-bit words, which holds on every little-endian target.
 */
#include "cw_hooks.h"

enum { WORDS_PER_LIMB = sizeof(mbedtls_mpi_uint) / 4, MAX_ECC_WORDS = 8, RSA_4096_WORDS = 128 };

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK bool cw_port_sha_blocks(uint32_t kind, void *state, const uint8_t *blocks, size_t count) {
    return false;
}
WEAK bool cw_port_aes_blocks(CwChain chain, const uint8_t *key, size_t key_bytes, uint8_t iv[16],
                             const uint8_t *input, uint8_t *output, size_t size) {
    return false;
}
WEAK void cw_port_aes_hold(bool held) {}
WEAK size_t cw_port_power_words(void) { return RSA_4096_WORDS; }
#pragma GCC diagnostic pop

static bool on(uint32_t accelerator) { return (cw_board.accelerators & accelerator) != 0; }
static uint32_t *words(const mbedtls_mpi *number) { return (uint32_t *)number->p; }

static size_t used_limbs(const mbedtls_mpi *number) {
    size_t count = number->n;
    while (count > 0 && number->p[count - 1] == 0) {
        count--;
    }
    return count;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static bool is_one(const mbedtls_mpi *number, size_t limbs) {
    return limbs == 1 && *number->p == 1;
}

/* Returns 1 if the chip leaves the product to software. `z` is neither input. */
static int multiply(mbedtls_mpi *z, const mbedtls_mpi *x, const mbedtls_mpi *y) {
    const size_t x_limbs = used_limbs(x);
    const size_t y_limbs = used_limbs(y);
    if (x_limbs == 0 || y_limbs == 0 || is_one(x, x_limbs) || is_one(y, y_limbs) ||
        mbedtls_mpi_grow(z, x_limbs + y_limbs) != 0) {
        return 1;
    }
    memset(z->p + x_limbs + y_limbs, 0, (z->n - x_limbs - y_limbs) * sizeof *z->p);
    z->s = (short)(x->s * y->s);
    return !cw_port_multiply(words(z), words(x), x_limbs * WORDS_PER_LIMB, words(y),
                             y_limbs * WORDS_PER_LIMB);
}

int mbedtls_mpi_mul_mpi(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *B) {
    int result = 1;
    if (on(CW_ACCELERATOR_BIGNUM) && X != A && X != B) {
        result = multiply(X, A, B);
    } else if (on(CW_ACCELERATOR_BIGNUM)) {
        mbedtls_mpi product;
        mbedtls_mpi_init(&product);
        result = multiply(&product, A, B);
        result = result == 0 ? mbedtls_mpi_copy(X, &product) : result;
        mbedtls_mpi_free(&product);
    }
    return result == 1 ? soft_mbedtls_mpi_mul_mpi(X, A, B) : result;
}

/* A division makes two of these for each limb of its quotient. */
int mbedtls_mpi_mul_int(mbedtls_mpi *X, const mbedtls_mpi *A, mbedtls_mpi_uint b) {
    const mbedtls_mpi factor = {.p = &b, .s = 1, .n = 1};
    return on(CW_ACCELERATOR_BIGNUM) ? mbedtls_mpi_mul_mpi(X, A, &factor)
                                     : soft_mbedtls_mpi_mul_int(X, A, b);
}

static uint32_t negative_inverse(uint32_t odd) {
    uint32_t inverse = odd;
    for (int i = 0; i < 4; i++) {
        inverse *= 2 - (odd * inverse);
    }
    return 0 - inverse;
}

/* Returns false if software must do it. The cache holds R squared for its own count of limbs. */
static bool power(mbedtls_mpi *z, const mbedtls_mpi *x, const mbedtls_mpi *y, const mbedtls_mpi *m,
                  mbedtls_mpi *cache) {
    if (!on(CW_ACCELERATOR_BIGNUM) || mbedtls_mpi_cmp_int(m, 1) <= 0 || (m->p[0] & 1U) == 0 ||
        mbedtls_mpi_cmp_int(y, 0) <= 0) {
        return false;
    }
    /* All operands share one length. In RSA's halves the base is as long as the whole key, unless
     * the driver reduces it first, as esp_bignum.c does in ESP-IDF 5.5.5 but not in 6.0.2. */
    const size_t x_limbs = cw_board.rsa_driver == CW_RSA_DRIVER_IDF_5_5_5 ? 0 : used_limbs(x);
    const size_t limbs = larger(x_limbs, larger(used_limbs(y), used_limbs(m)));
    if (limbs * WORDS_PER_LIMB > cw_port_power_words()) {
        return false;
    }
    if (cache != NULL && cache->p != NULL && cache->n != limbs) {
        mbedtls_mpi_free(cache);
    }
    mbedtls_mpi own[4];
    for (size_t i = 0; i < CW_COUNT(own); i++) {
        mbedtls_mpi_init(&own[i]);
    }
    mbedtls_mpi *base = &own[0];
    mbedtls_mpi *modulus = &own[1];
    mbedtls_mpi *result = &own[2];
    mbedtls_mpi *rr = cache != NULL ? cache : &own[3];
    const bool ready =
        (rr->p != NULL || (mbedtls_mpi_lset(base, 1) == 0 &&
                           mbedtls_mpi_shift_l(base, 64 * limbs * WORDS_PER_LIMB) == 0 &&
                           mbedtls_mpi_mod_mpi(rr, base, m) == 0)) &&
        mbedtls_mpi_mod_mpi(base, x, m) == 0 && mbedtls_mpi_copy(modulus, m) == 0 &&
        mbedtls_mpi_shrink(rr, limbs) == 0 && mbedtls_mpi_grow(base, limbs) == 0 &&
        mbedtls_mpi_grow(modulus, limbs) == 0 && mbedtls_mpi_grow(result, limbs) == 0;
    const bool done = ready &&
                      cw_port_power(words(result), words(base), words(y),
                                    used_limbs(y) * WORDS_PER_LIMB, words(modulus), words(rr),
                                    negative_inverse(words(m)[0]), limbs * WORDS_PER_LIMB) &&
                      mbedtls_mpi_copy(z, result) == 0;
    for (size_t i = 0; i < CW_COUNT(own); i++) {
        mbedtls_mpi_free(&own[i]);
    }
    return done;
}

/* Software wants R squared for the modulus's own count of limbs. */
static mbedtls_mpi *soft_cache(mbedtls_mpi *cache, const mbedtls_mpi *m) {
    if (cache != NULL && cache->n != m->n) {
        mbedtls_mpi_free(cache);
    }
    return cache;
}

int mbedtls_mpi_exp_mod(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *E,
                        const mbedtls_mpi *N, mbedtls_mpi *prec_RR) {
    return power(X, A, E, N, prec_RR)
               ? 0
               : soft_mbedtls_mpi_exp_mod(X, A, E, N, soft_cache(prec_RR, N));
}

int mbedtls_mpi_exp_mod_unsafe(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *E,
                               const mbedtls_mpi *N, mbedtls_mpi *prec_RR) {
    /* Espressif's bignum.c passes a public exponent to the driver only with MPI_EXP_MOD_ALT. In
     * ESP-IDF 5 a chip that cannot do RSA-4096 has MPI_EXP_MOD_ALT_FALLBACK instead (esp_config.h).
     * ESP-IDF 6 has both, and the driver's fallback takes every exponent for a secret one. */
    if (on(CW_ACCELERATOR_BIGNUM) && cw_board.rsa_driver == CW_RSA_DRIVER_IDF_6_0) {
        return mbedtls_mpi_exp_mod(X, A, E, N, prec_RR);
    }
    const bool to_driver =
        cw_board.rsa_driver == CW_RSA_DRIVER_CIPHERWATT || cw_port_power_words() >= RSA_4096_WORDS;
    return to_driver && power(X, A, E, N, prec_RR)
               ? 0
               : soft_mbedtls_mpi_exp_mod_unsafe(X, A, E, N, soft_cache(prec_RR, N));
}

static bool hashed(uint32_t kind, void *state, const uint8_t *block) {
    return on(CW_ACCELERATOR_SHA) && cw_port_sha_block(kind, state, block);
}

int mbedtls_internal_sha1_process(mbedtls_sha1_context *ctx, const unsigned char data[64]) {
    return hashed(1, ctx->state, data) ? 0 : soft_mbedtls_internal_sha1_process(ctx, data);
}

int mbedtls_internal_sha256_process(mbedtls_sha256_context *ctx, const unsigned char data[64]) {
    return hashed(256, ctx->state, data) ? 0 : soft_mbedtls_internal_sha256_process(ctx, data);
}

int mbedtls_internal_sha512_process(mbedtls_sha512_context *ctx, const unsigned char data[128]) {
    return hashed(512, ctx->state, data) ? 0 : soft_mbedtls_internal_sha512_process(ctx, data);
}

/* Fills the context's open block, hands the whole blocks after it over, and keeps the rest. */
#define HASH_UPDATE(kind)                                                                          \
    int mbedtls_sha##kind##_update(mbedtls_sha##kind##_context *ctx, const unsigned char *input,   \
                                   size_t ilen) {                                                  \
        const size_t block = sizeof ctx->buffer;                                                   \
        const size_t head = (size_t)(0 - ctx->total[0]) % block;                                   \
        if (!on(CW_ACCELERATOR_SHA) || ilen < head + block) {                                      \
            return soft_mbedtls_sha##kind##_update(ctx, input, ilen);                              \
        }                                                                                          \
        const int result = soft_mbedtls_sha##kind##_update(ctx, input, head);                      \
        const size_t count = (ilen - head) / block;                                                \
        const size_t size =                                                                        \
            cw_port_sha_blocks(kind, ctx->state, input + head, count) ? count * block : 0;         \
        ctx->total[0] += size;                                                                     \
        ctx->total[1] += ctx->total[0] < size;                                                     \
        return result != 0 ? result                                                                \
                           : soft_mbedtls_sha##kind##_update(ctx, input + head + size,             \
                                                             ilen - head - size);                  \
    }

HASH_UPDATE(1)
HASH_UPDATE(256)
HASH_UPDATE(512)

/* An encryption schedule begins with the key itself, which is what the chip wants. */
static const uint8_t *key_of(const mbedtls_aes_context *ctx) {
    return (const uint8_t *)(ctx->buf + ctx->rk_offset);
}
static size_t key_bytes_of(const mbedtls_aes_context *ctx) { return 4 * (size_t)(ctx->nr - 6); }

static bool ciphered(bool decrypt, const mbedtls_aes_context *ctx, const uint8_t *input,
                     uint8_t *output) {
    return on(CW_ACCELERATOR_AES) &&
           cw_port_aes_block(decrypt, key_of(ctx), key_bytes_of(ctx), input, output);
}

#ifndef MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
int mbedtls_aes_setkey_dec(mbedtls_aes_context *ctx, const unsigned char *key, unsigned keybits) {
    uint8_t probe[16] = {0};
    if (on(CW_ACCELERATOR_AES) && mbedtls_aes_setkey_enc(ctx, key, keybits) == 0 &&
        ciphered(true, ctx, probe, probe)) {
        return 0;
    }
    return soft_mbedtls_aes_setkey_dec(ctx, key, keybits);
}
#endif

int mbedtls_internal_aes_encrypt(mbedtls_aes_context *ctx, const unsigned char input[16],
                                 unsigned char output[16]) {
    return ciphered(false, ctx, input, output)
               ? 0
               : soft_mbedtls_internal_aes_encrypt(ctx, input, output);
}

#ifndef MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
int mbedtls_internal_aes_decrypt(mbedtls_aes_context *ctx, const unsigned char input[16],
                                 unsigned char output[16]) {
    return ciphered(true, ctx, input, output)
               ? 0
               : soft_mbedtls_internal_aes_decrypt(ctx, input, output);
}
#endif

static bool chained(CwChain chain, const mbedtls_aes_context *ctx, uint8_t *iv,
                    const uint8_t *input, uint8_t *output, size_t size) {
    return on(CW_ACCELERATOR_AES) && size > 0 && size % 16 == 0 &&
           cw_port_aes_blocks(chain, key_of(ctx), key_bytes_of(ctx), iv, input, output, size);
}

#ifdef MBEDTLS_CIPHER_MODE_CBC
int mbedtls_aes_crypt_cbc(mbedtls_aes_context *ctx, int mode, size_t length, unsigned char iv[16],
                          const unsigned char *input, unsigned char *output) {
    const CwChain chain = mode == MBEDTLS_AES_DECRYPT ? CW_CBC_DECRYPT : CW_CBC_ENCRYPT;
    return chained(chain, ctx, iv, input, output, length)
               ? 0
               : soft_mbedtls_aes_crypt_cbc(ctx, mode, length, iv, input, output);
}
#endif

#ifdef MBEDTLS_CIPHER_MODE_CTR
int mbedtls_aes_crypt_ctr(mbedtls_aes_context *ctx, size_t length, size_t *nc_off,
                          unsigned char nonce_counter[16], unsigned char stream_block[16],
                          const unsigned char *input, unsigned char *output) {
    const size_t whole = length - (length % 16);
    const size_t done =
        *nc_off == 0 && chained(CW_CTR, ctx, nonce_counter, input, output, whole) ? whole : 0;
    return soft_mbedtls_aes_crypt_ctr(ctx, length - done, nc_off, nonce_counter, stream_block,
                                      input + done, output + done);
}
#endif

int mbedtls_gcm_update(mbedtls_gcm_context *ctx, const unsigned char *input, size_t input_length,
                       unsigned char *output, size_t output_size, size_t *output_length) {
    cw_port_aes_hold(true);
    const int result =
        soft_mbedtls_gcm_update(ctx, input, input_length, output, output_size, output_length);
    cw_port_aes_hold(false);
    return result;
}

static bool multiplied(const mbedtls_ecp_group *group, mbedtls_ecp_point *result,
                       const mbedtls_mpi *scalar, const mbedtls_ecp_point *point) {
    const size_t size = group->pbits / 8;
    uint32_t x[MAX_ECC_WORDS];
    uint32_t y[MAX_ECC_WORDS];
    uint32_t k[MAX_ECC_WORDS];
    return on(CW_ACCELERATOR_ECC) &&
           (group->id == MBEDTLS_ECP_DP_SECP192R1 || group->id == MBEDTLS_ECP_DP_SECP256R1) &&
           mbedtls_ecp_check_privkey(group, scalar) == 0 &&
           mbedtls_ecp_check_pubkey(group, point) == 0 &&
           mbedtls_mpi_write_binary_le(&point->X, (uint8_t *)x, size) == 0 &&
           mbedtls_mpi_write_binary_le(&point->Y, (uint8_t *)y, size) == 0 &&
           mbedtls_mpi_write_binary_le(scalar, (uint8_t *)k, size) == 0 &&
           cw_port_ecc_multiply(x, y, k, size / 4) &&
           mbedtls_mpi_read_binary_le(&result->X, (uint8_t *)x, size) == 0 &&
           mbedtls_mpi_read_binary_le(&result->Y, (uint8_t *)y, size) == 0 &&
           mbedtls_mpi_lset(&result->Z, 1) == 0;
}

int mbedtls_ecp_mul_restartable(mbedtls_ecp_group *grp, mbedtls_ecp_point *R, const mbedtls_mpi *m,
                                const mbedtls_ecp_point *P, mbedtls_f_rng_t *f_rng, void *p_rng,
                                mbedtls_ecp_restart_ctx *rs_ctx) {
    return multiplied(grp, R, m, P)
               ? 0
               : soft_mbedtls_ecp_mul_restartable(grp, R, m, P, f_rng, p_rng, rs_ctx);
}

#ifdef MBEDTLS_ECP_SHORT_WEIERSTRASS_ENABLED
int mbedtls_ecp_muladd_restartable(mbedtls_ecp_group *grp, mbedtls_ecp_point *R,
                                   const mbedtls_mpi *m, const mbedtls_ecp_point *P,
                                   const mbedtls_mpi *n, const mbedtls_ecp_point *Q,
                                   mbedtls_ecp_restart_ctx *rs_ctx) {
    mbedtls_ecp_point first;
    mbedtls_ecp_point second;
    mbedtls_ecp_point_init(&first);
    mbedtls_ecp_point_init(&second);
    /* After the chip's two products, each Z is 1: the factor that makes software merely add. */
    const int result = multiplied(grp, &first, m, P) && multiplied(grp, &second, n, Q)
                           ? soft_mbedtls_ecp_muladd_restartable(grp, R, &first.Z, &first,
                                                                 &second.Z, &second, rs_ctx)
                           : soft_mbedtls_ecp_muladd_restartable(grp, R, m, P, n, Q, rs_ctx);
    mbedtls_ecp_point_free(&first);
    mbedtls_ecp_point_free(&second);
    return result;
}
#endif
