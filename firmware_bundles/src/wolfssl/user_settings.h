/* The bundled wolfSSL. docs/contributing/libraries.md compares it with mbedTLS. */
#ifndef CW_USER_SETTINGS_H
#define CW_USER_SETTINGS_H

#define NO_ERROR_STRINGS
#define WOLFSSL_GENERAL_ALIGNMENT 4
#define WOLFSSL_USE_ALIGN
#define WOLFSSL_SMALL_STACK
#define WOLFSSL_NO_REALLOC

#include "cw_wolfssl_platform.h"

/* Ciphers and hashes. */
#define HAVE_AESGCM
#define GCM_TABLE_4BIT
#define HAVE_AESCCM
#define WOLFSSL_AES_DIRECT
#define HAVE_CHACHA
#define HAVE_POLY1305
#define HAVE_ONE_TIME_AUTH
#define HAVE_HKDF
#define WOLFSSL_SHA384
#define WOLFSSL_SHA512
#define WOLFSSL_NOSHA512_224
#define WOLFSSL_NOSHA512_256
#define WOLFSSL_SHA3
#define WOLFSSL_SHAKE128
#define WOLFSSL_SHAKE256
#define NO_DES3
#define NO_DH
#define NO_DSA
#define NO_MD4
#define NO_MD5
#define NO_RC4
#define NO_SHA
#define NO_PWDBASED
#define NO_PKCS12
#define WOLFSSL_NO_PEM
#define NO_CODING

/* Public keys, in portable C: RSA on general numbers, and code of its own for each curve. */
#define WOLFSSL_SP_MATH_ALL
#define WOLFSSL_HAVE_SP_ECC
#define WOLFSSL_SP_384
#define SP_WORD_SIZE 32
#define SP_INT_BITS 4096
#define WC_RSA_PSS
#define WC_RSA_BLINDING
#define HAVE_ECC
#define ECC_USER_CURVES
#define HAVE_ECC384
#define ECC_TIMING_RESISTANT
#define HAVE_CURVE25519
#define HAVE_ED25519

/* Small memory wherever it costs little time, which is not so for signing. */
#define WOLFSSL_HAVE_MLKEM
#define WOLFSSL_PQC_HYBRIDS
#define WOLFSSL_MLKEM_DYNAMIC_KEYS
#define WOLFSSL_MLKEM_MAKEKEY_SMALL_MEM
#define WOLFSSL_MLKEM_ENCAPSULATE_SMALL_MEM
#define WOLFSSL_HAVE_MLDSA
#define WOLFSSL_MLDSA_DYNAMIC_KEYS
#define WOLFSSL_MLDSA_MAKE_KEY_SMALL_MEM
#define WOLFSSL_MLDSA_VERIFY_SMALL_MEM

/* Protocols. */
#define NO_OLD_TLS
#define WOLFSSL_TLS13
#define WOLFSSL_TLS13_MIDDLEBOX_COMPAT
#define WOLFSSL_EARLY_DATA
#define WOLFSSL_DTLS
#define WOLFSSL_DTLS13
#define WOLFSSL_DTLS_MTU
#define WOLFSSL_DTLS_CH_FRAG
#define WOLFSSL_SEND_HRR_COOKIE
#define WOLFSSL_STATIC_PSK
#define WOLFSSL_SET_CIPHER_BYTES
#define WOLFSSL_IP_ALT_NAME
#define WOLFSSL_ALT_CERT_CHAINS /* AWS sends certificates above the root that a device trusts */
#define HAVE_TLS_EXTENSIONS
#define HAVE_SUPPORTED_CURVES
#define HAVE_EXTENDED_MASTER
#define HAVE_ENCRYPT_THEN_MAC
#define HAVE_SERVER_RENEGOTIATION_INFO
#define HAVE_SNI
#define HAVE_MAX_FRAGMENT
#define HAVE_ALPN
#define HAVE_RPK
#define HAVE_SESSION_TICKET
#define WOLFSSL_TICKET_ENC_AES128_GCM
#define HAVE_EXT_CACHE
#define MICRO_SESSION_CACHE
#define NO_SESSION_CACHE_REF
#define NO_CLIENT_CACHE

#endif
