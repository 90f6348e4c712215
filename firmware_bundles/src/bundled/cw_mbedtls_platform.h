/* What mbedTLS takes from our firmware in place of an operating system. It follows the options. */
#ifndef CW_MBEDTLS_PLATFORM_H
#define CW_MBEDTLS_PLATFORM_H

#define MBEDTLS_PLATFORM_C
#define MBEDTLS_PLATFORM_MEMORY
#define MBEDTLS_PLATFORM_NO_STD_FUNCTIONS
#define MBEDTLS_PLATFORM_SNPRINTF_MACRO snprintf
#define MBEDTLS_PLATFORM_VSNPRINTF_MACRO vsnprintf
#define MBEDTLS_PLATFORM_PRINTF_MACRO(...) 0
#define MBEDTLS_NO_PLATFORM_ENTROPY

#ifdef MBEDTLS_HAVE_TIME
#define MBEDTLS_PLATFORM_MS_TIME_ALT
#define MBEDTLS_PLATFORM_GMTIME_R_ALT
#define MBEDTLS_PLATFORM_TIME_TYPE_MACRO int64_t
#define MBEDTLS_PLATFORM_TIME_MACRO(unused) ((int64_t)cw_unix_time_s())
#endif

#ifdef MBEDTLS_PSA_CRYPTO_C
#define MBEDTLS_PSA_CRYPTO_EXTERNAL_RNG
#endif

#include <stdint.h>
#include <stdio.h>
#include <time.h>
uint64_t cw_unix_time_s(void);
extern size_t cw_in_room_bytes, cw_out_room_bytes;

#endif
