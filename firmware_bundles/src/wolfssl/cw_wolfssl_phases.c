/* Names the phases of wolfSSL's handshake, which is one call.
 *
 * The linker sends every call of a wrapped function here first (see building/patches.py).
 */
#include "cw_wolfssl.h"

#ifdef CW_WITH_TLS

#include "wolfssl/internal.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define WRAPPED(name, parameters)                                                                  \
    extern __typeof__(name) __real_##name, __wrap_##name;                                          \
    int __wrap_##name parameters

#define WRAPPED_IN(name, phase, parameters, arguments)                                             \
    WRAPPED(name, parameters) {                                                                    \
        if (cw_job.state != NULL) { /* A primitive is one phase. */                                \
            return __real_##name arguments;                                                        \
        }                                                                                          \
        const CwPhase before = cw_phase(phase);                                                    \
        const int result = __real_##name arguments;                                                \
        cw_phase(before);                                                                          \
        return result;                                                                             \
    }

/* Once there are keys, what is left of the handshake is no longer its hello. */
WRAPPED(SetKeysSide, (WOLFSSL * ssl, enum encrypt_side side)) {
    if (!wolfSSL_is_init_finished(ssl)) {
        cw_phase(CW_FINISHED);
    }
    return __real_SetKeysSide(ssl, side);
}

/* clang-format off */
#if !defined(NO_CERTS) && LIBWOLFSSL_VERSION_HEX < 0x05007002
WRAPPED_IN(ParseCertRelative, CW_CERTIFICATE,
           (DecodedCert *cert, int type, int verify, void *manager), (cert, type, verify, manager))
#elif !defined(NO_CERTS)
WRAPPED_IN(ParseCertRelative, CW_CERTIFICATE,
           (DecodedCert *cert, int type, int verify, void *manager, Signer *more),
           (cert, type, verify, manager, more))
#endif

#ifdef HAVE_ECC
WRAPPED_IN(wc_ecc_make_key_ex, CW_KEY_EXCHANGE,
           (WC_RNG *rng, int size, ecc_key *key, int curve), (rng, size, key, curve))
#endif
#ifdef HAVE_ECC_DHE
WRAPPED_IN(wc_ecc_shared_secret, CW_KEY_EXCHANGE,
           (ecc_key *own, ecc_key *peer, byte *out, word32 *size), (own, peer, out, size))
#endif
#ifdef HAVE_CURVE25519
WRAPPED_IN(wc_curve25519_make_key, CW_KEY_EXCHANGE,
           (WC_RNG *rng, int size, curve25519_key *key), (rng, size, key))
WRAPPED_IN(wc_curve25519_shared_secret_ex, CW_KEY_EXCHANGE,
           (curve25519_key *own, curve25519_key *peer, byte *out, word32 *size, int order),
           (own, peer, out, size, order))
#endif
#ifdef CW_WITH_ML_KEM
WRAPPED_IN(wc_MlKemKey_MakeKey, CW_KEY_EXCHANGE, (MlKemKey *key, WC_RNG *rng), (key, rng))
WRAPPED_IN(wc_MlKemKey_Encapsulate, CW_KEY_EXCHANGE,
           (MlKemKey *key, byte *text, byte *secret, WC_RNG *rng), (key, text, secret, rng))
WRAPPED_IN(wc_MlKemKey_Decapsulate, CW_KEY_EXCHANGE,
           (MlKemKey *key, byte *secret, const byte *text, word32 size), (key, secret, text, size))
#endif

#ifdef HAVE_ECC_SIGN
WRAPPED_IN(wc_ecc_sign_hash, CW_SIGNATURE,
           (const byte *in, word32 size, byte *out, word32 *room, WC_RNG *rng, ecc_key *key),
           (in, size, out, room, rng, key))
#endif
#ifndef NO_RSA
WRAPPED_IN(wc_RsaSSL_Sign, CW_SIGNATURE,
           (const byte *in, word32 size, byte *out, word32 room, RsaKey *key, WC_RNG *rng),
           (in, size, out, room, key, rng))
#endif
#if !defined(NO_RSA) && defined(WC_RSA_PSS)
WRAPPED_IN(wc_RsaPSS_Sign, CW_SIGNATURE,
           (const byte *in, word32 size, byte *out, word32 room, enum wc_HashType hash, int mask,
            RsaKey *key, WC_RNG *rng),
           (in, size, out, room, hash, mask, key, rng))
#endif
#ifdef HAVE_ED25519_SIGN
WRAPPED_IN(wc_ed25519_sign_msg, CW_SIGNATURE,
           (const byte *in, word32 size, byte *out, word32 *room, ed25519_key *key),
           (in, size, out, room, key))
#endif
#ifdef CW_WITH_ML_DSA_SIGN
WRAPPED_IN(wc_MlDsaKey_SignCtx, CW_SIGNATURE,
           (wc_MlDsaKey *key, const byte *context, byte length, byte *out, word32 *room,
            const byte *in, word32 size, WC_RNG *rng),
           (key, context, length, out, room, in, size, rng))
#endif

#ifdef HAVE_ECC_VERIFY
WRAPPED_IN(wc_ecc_verify_hash, CW_VERIFICATION,
           (const byte *sign, word32 length, const byte *in, word32 size, int *good, ecc_key *key),
           (sign, length, in, size, good, key))
#endif
#ifndef NO_RSA
WRAPPED_IN(wc_RsaSSL_VerifyInline, CW_VERIFICATION,
           (byte *in, word32 size, byte **out, RsaKey *key), (in, size, out, key))
#endif
#if !defined(NO_RSA) && defined(WC_RSA_PSS)
WRAPPED_IN(wc_RsaPSS_VerifyInline, CW_VERIFICATION,
           (byte *in, word32 size, byte **out, enum wc_HashType hash, int mask, RsaKey *key),
           (in, size, out, hash, mask, key))
#endif
#ifdef HAVE_ED25519_VERIFY
WRAPPED_IN(wc_ed25519_verify_msg, CW_VERIFICATION,
           (const byte *sign, word32 length, const byte *in, word32 size, int *good,
            ed25519_key *key),
           (sign, length, in, size, good, key))
#endif
#ifdef CW_WITH_ML_DSA_VERIFY
WRAPPED_IN(wc_MlDsaKey_VerifyCtx, CW_VERIFICATION,
           (wc_MlDsaKey *key, const byte *sign, word32 sign_size, const byte *context, byte length,
            const byte *in, word32 size, int *good),
           (key, sign, sign_size, context, length, in, size, good))
#endif
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

#endif /* CW_WITH_TLS */
