/* wolfSSL's platform: no operating system, and the core's I/O, time, seed and heap.
 *
 * The bundled settings include this, and so does a user's build, after the user's own options.
 * Options that cost time or memory do not belong here.
 */
#ifndef CW_WOLFSSL_PLATFORM_H
#define CW_WOLFSSL_PLATFORM_H

#include <stddef.h>
#include <stdint.h>
#include <strings.h>
#include <sys/types.h>
#include <time.h>

#define SINGLE_THREADED
#define NO_FILESYSTEM
#define NO_WRITEV
#define WOLFSSL_USER_IO
#define WOLFSSL_NO_SOCK
#define WOLFSSL_NO_GETPID
#define WOLFSSL_NO_ATOMICS
#define WOLFSSL_IGNORE_FILE_WARN
#define USER_TICKS
#define HAVE_GMTIME_R
#define XTIME(unused) ((time_t)cw_unix_time_s())

/* Only calls of the OpenSSL layer, which we never make, convert addresses. */
#define WOLFSSL_IP4 4
#define WOLFSSL_IP6 6
#define XINET_PTON(family, text, address) 0
#define XINET_NTOP(family, address, text, room) NULL

#ifdef WC_NO_HASHDRBG
#define CUSTOM_RAND_GENERATE_BLOCK cw_wolfssl_seed
#else
#define CUSTOM_RAND_GENERATE_SEED cw_wolfssl_seed
#endif

#define NO_WOLFSSL_MEMORY
#define XMALLOC_OVERRIDE
#define XMALLOC(size, heap, type) ((void)(heap), (void)(type), cw_calloc(1, size))
#define XFREE(block, heap, type) ((void)(heap), (void)(type), cw_free(block))
#ifndef WOLFSSL_NO_REALLOC
#define XREALLOC(block, size, heap, type)                                                          \
    ((void)(heap), (void)(type), cw_wolfssl_realloc(block, size))
#endif

/* One build runs on every virtual board, and takes portable C where its assembly cannot run. */
#ifndef __thumb2__
#undef WOLFSSL_SP_ARM_CORTEX_M
#undef WOLFSSL_SP_ARM_CORTEX_M_ASM
#undef WOLFSSL_SP_ARM32
#undef WOLFSSL_ARMASM
#undef TFM_ARM
#endif
#ifndef __thumb__
#undef WOLFSSL_SP_ARM_THUMB
#undef WOLFSSL_SP_ARM_THUMB_ASM
#endif
#ifndef __riscv
#undef WOLFSSL_SP_RISCV32
#endif

/* wolfSSL takes 32 bytes with the SDKs' GCC, but 64 with clang, which alone defines __ILP32__ here.
 * Its cache-resistant AES would then read half as many lines as in the user's product. */
#if defined(CW_OWN_BUILD) && !defined(WC_CACHE_LINE_SZ)
#define WC_CACHE_LINE_SZ 32
#endif

uint64_t cw_unix_time_s(void);
int cw_wolfssl_seed(unsigned char *data, unsigned size);
void *cw_calloc(size_t count, size_t size);
void *cw_wolfssl_realloc(void *block, size_t size);
void cw_free(void *block);

#endif
