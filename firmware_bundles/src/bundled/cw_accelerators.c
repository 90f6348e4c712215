/* Hands mbedTLS's heavy operations to the chip while an accelerator is switched on.
 *
 * A limb is taken as an array of 32-bit words, which holds on every little-endian target.
 */
#include "cw_hooks.h"

enum { WORDS_PER_LIMB = sizeof(mbedtls_mpi_uint) / 4, MAX_ECC_WORDS = 8 };

static bool on(uint32_t accelerator) { return (cw_board.accelerators & accelerator) != 0; }
static uint32_t *words(const mbedtls_mpi *number) { return (uint32_t *)number->p; }

static size_t used_limbs(const mbedtls_mpi *number) {
    size_t count = number->n;
    while (count > 0 && number->p[count - 1] == 0) {
        count--;
    }
    return count;
}

/* Returns 1 if the chip leaves the product to software. `z` is neither input. */
static int multiply(mbedtls_mpi *z, const mbedtls_mpi *x, const mbedtls_mpi *y) {
    const size_t x_limbs = used_limbs(x);
    const size_t y_limbs = used_limbs(y);
    if (x_limbs == 0 || y_limbs == 0 || mbedtls_mpi_grow(z, x_limbs + y_limbs) != 0) {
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

static uint32_t negative_inverse(uint32_t odd) {
    uint32_t inverse = odd;
    for (int i = 0; i < 4; i++) {
        inverse *= 2 - (odd * inverse);
    }
    return 0 - inverse;
}

/* Returns false if software must do it. The cache holds what mbedTLS itself would put there. */
static bool power(mbedtls_mpi *z, const mbedtls_mpi *x, const mbedtls_mpi *y, const mbedtls_mpi *m,
                  mbedtls_mpi *cache) {
    if (!on(CW_ACCELERATOR_BIGNUM) || mbedtls_mpi_cmp_int(m, 1) <= 0 || (m->p[0] & 1U) == 0 ||
        mbedtls_mpi_cmp_int(y, 0) <= 0) {
        return false;
    }
    /* Blinding makes an RSA exponent longer than its modulus, and all operands share one length. */
    const size_t limbs = used_limbs(y) > used_limbs(m) ? used_limbs(y) : used_limbs(m);
    mbedtls_mpi own[4];
    for (size_t i = 0; i < CW_COUNT(own); i++) {
        mbedtls_mpi_init(&own[i]);
    }
    mbedtls_mpi *base = &own[0];
    mbedtls_mpi *modulus = &own[1];
    mbedtls_mpi *result = &own[2];
    mbedtls_mpi *rr = cache != NULL && m->n == limbs ? cache : &own[3];
    const bool ready =
        (rr->p != NULL || (mbedtls_mpi_lset(base, 1) == 0 &&
                           mbedtls_mpi_shift_l(base, 64 * limbs * WORDS_PER_LIMB) == 0 &&
                           mbedtls_mpi_mod_mpi(rr, base, m) == 0)) &&
        mbedtls_mpi_mod_mpi(base, x, m) == 0 && mbedtls_mpi_copy(modulus, m) == 0 &&
        mbedtls_mpi_grow(rr, limbs) == 0 && mbedtls_mpi_grow(base, limbs) == 0 &&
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

int mbedtls_mpi_exp_mod(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *E,
                        const mbedtls_mpi *N, mbedtls_mpi *prec_RR) {
    return power(X, A, E, N, prec_RR) ? 0 : soft_mbedtls_mpi_exp_mod(X, A, E, N, prec_RR);
}

int mbedtls_mpi_exp_mod_unsafe(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *E,
                               const mbedtls_mpi *N, mbedtls_mpi *prec_RR) {
    return power(X, A, E, N, prec_RR) ? 0 : soft_mbedtls_mpi_exp_mod_unsafe(X, A, E, N, prec_RR);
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

/* An encryption schedule begins with the key itself, which is what the chip wants. */
static bool ciphered(bool decrypt, const mbedtls_aes_context *ctx, const uint8_t *input,
                     uint8_t *output) {
    return on(CW_ACCELERATOR_AES) &&
           cw_port_aes_block(decrypt, (const uint8_t *)(ctx->buf + ctx->rk_offset),
                             4 * (size_t)(ctx->nr - 6), input, output);
}

int mbedtls_aes_setkey_dec(mbedtls_aes_context *ctx, const unsigned char *key, unsigned keybits) {
    uint8_t probe[16] = {0};
    if (on(CW_ACCELERATOR_AES) && mbedtls_aes_setkey_enc(ctx, key, keybits) == 0 &&
        ciphered(true, ctx, probe, probe)) {
        return 0;
    }
    return soft_mbedtls_aes_setkey_dec(ctx, key, keybits);
}

int mbedtls_internal_aes_encrypt(mbedtls_aes_context *ctx, const unsigned char input[16],
                                 unsigned char output[16]) {
    return ciphered(false, ctx, input, output)
               ? 0
               : soft_mbedtls_internal_aes_encrypt(ctx, input, output);
}

int mbedtls_internal_aes_decrypt(mbedtls_aes_context *ctx, const unsigned char input[16],
                                 unsigned char output[16]) {
    return ciphered(true, ctx, input, output)
               ? 0
               : soft_mbedtls_internal_aes_decrypt(ctx, input, output);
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
