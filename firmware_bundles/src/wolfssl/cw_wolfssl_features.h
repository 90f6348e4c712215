/* What our files can do with wolfSSL's settings, where that takes more than one of its macros.
 *
 * A user's build offers what this header defines: see building/wolfssl_build.py.
 */
#ifndef CW_WOLFSSL_FEATURES_H
#define CW_WOLFSSL_FEATURES_H

#include "wolfssl/wolfcrypt/settings.h"

#include "wolfssl/version.h"

/* Earlier releases have other calls for raw keys, addresses and post-quantum keys. */
#if LIBWOLFSSL_VERSION_HEX >= 0x05009004
#define CW_WITH_NEW_API
#endif

/* ---- Protocols ---- */

#if !defined(WOLFCRYPT_ONLY) && !defined(NO_TLS)
#ifndef NO_WOLFSSL_CLIENT
#define CW_WITH_CLIENT
#endif
#ifndef NO_WOLFSSL_SERVER
#define CW_WITH_SERVER
#endif
#endif

#if defined(CW_WITH_CLIENT) || defined(CW_WITH_SERVER)
#define CW_WITH_TLS
#if defined(WOLFSSL_DTLS) && !defined(WOLFSSL_LEANPSK)
#define CW_WITH_DTLS
#endif
#if defined(HAVE_SESSION_TICKET) && !defined(NO_SESSION_CACHE)
#define CW_WITH_RESUMPTION
#endif
#if defined(CW_WITH_RESUMPTION) && (defined(HAVE_EXT_CACHE) || defined(OPENSSL_EXTRA))
#define CW_WITH_SAVED_SESSIONS
#endif
#if defined(HAVE_RPK) && !defined(NO_CERTS) && defined(CW_WITH_NEW_API)
#define CW_WITH_RAW_KEYS
#endif
#if defined(WOLFSSL_EARLY_DATA) && defined(WOLFSSL_TLS13) && defined(CW_WITH_CLIENT)
#define CW_WITH_EARLY_DATA
#endif
#endif

/* ---- Primitives ---- */

#if defined(HAVE_AESGCM) && (defined(HAVE_AES_DECRYPT) || defined(HAVE_AESGCM_DECRYPT))
#define CW_WITH_GCM_DECRYPT
#endif

#if defined(HAVE_ECC) && defined(HAVE_ECC_KEY_IMPORT)
#define CW_WITH_CURVES
#ifdef HAVE_ECC_VERIFY
#define CW_WITH_ECDSA_VERIFY
#endif
#if defined(HAVE_ECC_SIGN) && !defined(WC_NO_RNG)
#define CW_WITH_ECDSA_SIGN
#endif
#if defined(HAVE_ECC_DHE) && defined(HAVE_ECC_KEY_EXPORT)
#define CW_WITH_ECDHE
#endif
#endif

#if defined(WOLFSSL_HAVE_MLKEM) && !defined(WOLFSSL_NO_ML_KEM) && !defined(WC_NO_RNG) &&           \
    defined(CW_WITH_NEW_API)
#include "wolfssl/wolfcrypt/wc_mlkem.h"
#define CW_WITH_ML_KEM
#ifndef WOLFSSL_MLKEM_NO_MAKE_KEY
#define CW_WITH_ML_KEM_KEYGEN
#endif
#ifndef WOLFSSL_MLKEM_NO_ENCAPSULATE
#define CW_WITH_ML_KEM_ENCAPSULATE
#endif
/* The secret key comes as its seed. */
#if !defined(WOLFSSL_MLKEM_NO_DECAPSULATE) && defined(CW_WITH_ML_KEM_KEYGEN)
#define CW_WITH_ML_KEM_DECAPSULATE
#endif
#endif

#if defined(WOLFSSL_HAVE_MLDSA) && !defined(WC_NO_RNG) && defined(CW_WITH_NEW_API)
#include "wolfssl/wolfcrypt/wc_mldsa.h"
#define CW_WITH_ML_DSA
#if !defined(WOLFSSL_MLDSA_NO_MAKE_KEY) && defined(WOLFSSL_MLDSA_PUBLIC_KEY)
#define CW_WITH_ML_DSA_KEYGEN
#endif
#if !defined(WOLFSSL_MLDSA_NO_SIGN) && defined(CW_WITH_ML_DSA_KEYGEN)
#define CW_WITH_ML_DSA_SIGN
#endif
#ifndef WOLFSSL_MLDSA_NO_VERIFY
#define CW_WITH_ML_DSA_VERIFY
#endif
#endif

#endif
