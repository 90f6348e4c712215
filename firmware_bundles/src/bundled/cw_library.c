/* What the bundled mbedTLS needs of its platform, its ECC options, and the phases inside it. */
#include "cw_hooks.h"

#include <time.h>

#include "mbedtls/platform_time.h"
#include "mbedtls/platform_util.h"
#include "psa/crypto.h"

#ifdef MBEDTLS_HAVE_TIME
/* A ticket's age is told by this clock, so it must run on through deep sleep. */
mbedtls_ms_time_t mbedtls_ms_time(void) { return (mbedtls_ms_time_t)(cw_unix_time_us() / 1000); }

struct tm *mbedtls_platform_gmtime_r(const mbedtls_time_t *tt, struct tm *tm_buf) {
    const time_t seconds = (time_t)*tt;
    return gmtime_r(&seconds, tm_buf);
}
#endif

#ifdef MBEDTLS_PSA_CRYPTO_C
psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t *context,
                                             uint8_t *output, size_t output_size,
                                             size_t *output_length) {
    *output_length = output_size;
    return cw_random(context, output, output_size) == 0 ? PSA_SUCCESS
                                                        : PSA_ERROR_INSUFFICIENT_ENTROPY;
}
#endif

#ifndef CW_OWN_BUILD
int cw_fixed_point(void) { return cw_board.fixed_point; }
unsigned char cw_window_size(void) { return cw_board.window_size; }

int mbedtls_ecp_group_load(mbedtls_ecp_group *grp, mbedtls_ecp_group_id id) {
    const int result = soft_mbedtls_ecp_group_load(grp, id);
    if (!cw_board.nist_optimisation && id <= MBEDTLS_ECP_DP_SECP521R1) {
        grp->modp = NULL;
    }
    return result;
}
#endif

/* One handshake step both exchanges keys and signs, so only here can the two be told apart. */
#define IN_PHASE(phase, call)                                                                      \
    const CwPhase before = cw_phase(phase);                                                        \
    const int result = (call);                                                                     \
    cw_phase(before);                                                                              \
    return result

int mbedtls_pk_sign_restartable(mbedtls_pk_context *ctx, mbedtls_md_type_t md_alg,
                                const unsigned char *hash, size_t hash_len, unsigned char *sig,
                                size_t sig_size, size_t *sig_len, mbedtls_f_rng_t *f_rng,
                                void *p_rng, mbedtls_pk_restart_ctx *rs_ctx) {
    IN_PHASE(CW_SIGNATURE,
             soft_mbedtls_pk_sign_restartable(ctx, md_alg, hash, hash_len, sig, sig_size, sig_len,
                                              f_rng, p_rng, rs_ctx));
}

int mbedtls_pk_sign_ext(mbedtls_pk_type_t pk_type, mbedtls_pk_context *ctx,
                        mbedtls_md_type_t md_alg, const unsigned char *hash, size_t hash_len,
                        unsigned char *sig, size_t sig_size, size_t *sig_len,
                        mbedtls_f_rng_t *f_rng, void *p_rng) {
    IN_PHASE(CW_SIGNATURE, soft_mbedtls_pk_sign_ext(pk_type, ctx, md_alg, hash, hash_len, sig,
                                                    sig_size, sig_len, f_rng, p_rng));
}

int mbedtls_pk_verify_restartable(mbedtls_pk_context *ctx, mbedtls_md_type_t md_alg,
                                  const unsigned char *hash, size_t hash_len,
                                  const unsigned char *sig, size_t sig_len,
                                  mbedtls_pk_restart_ctx *rs_ctx) {
    IN_PHASE(CW_VERIFICATION,
             soft_mbedtls_pk_verify_restartable(ctx, md_alg, hash, hash_len, sig, sig_len, rs_ctx));
}

int mbedtls_pk_verify_ext(mbedtls_pk_type_t type, const void *options, mbedtls_pk_context *ctx,
                          mbedtls_md_type_t md_alg, const unsigned char *hash, size_t hash_len,
                          const unsigned char *sig, size_t sig_len) {
    IN_PHASE(CW_VERIFICATION,
             soft_mbedtls_pk_verify_ext(type, options, ctx, md_alg, hash, hash_len, sig, sig_len));
}
