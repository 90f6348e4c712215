/* The mbedTLS functions that the firmware takes over.
 *
 * The build renames the definition of each to soft_NAME (see building/patches.py), so that every
 * caller, inside the library too, reaches ours first. A user's own build hooks only some of them.
 */
#ifndef CW_HOOKS_H
#define CW_HOOKS_H

#define MBEDTLS_ALLOW_PRIVATE_ACCESS
#include "cw_core.h"
#include "mbedtls/aes.h"
#include "mbedtls/ecdh.h"
#include "mbedtls/ecdsa.h"
#include "mbedtls/gcm.h"
#include "mbedtls/pk.h"
#include "mbedtls/sha1.h"
#include "mbedtls/sha256.h"
#include "mbedtls/sha512.h"
#include "mbedtls/ssl.h"
#include "mbedtls/x509_crt.h"

#if MBEDTLS_VERSION_NUMBER < 0x03060300
typedef int mbedtls_f_rng_t(void *context, unsigned char *output, size_t size);
#endif

int mbedtls_mpi_exp_mod_unsafe(mbedtls_mpi *X, const mbedtls_mpi *A, const mbedtls_mpi *E,
                               const mbedtls_mpi *N, mbedtls_mpi *prec_RR);
int mbedtls_ssl_fetch_input(mbedtls_ssl_context *ssl, size_t nb_want);
int mbedtls_ssl_parse_certificate(mbedtls_ssl_context *ssl);
int mbedtls_ssl_prepare_handshake_record(mbedtls_ssl_context *ssl);

#define CW_HOOKED(name) extern __typeof__(name) soft_##name

CW_HOOKED(mbedtls_mpi_mul_mpi);
CW_HOOKED(mbedtls_mpi_mul_int);
CW_HOOKED(mbedtls_mpi_exp_mod);
CW_HOOKED(mbedtls_mpi_exp_mod_unsafe);
CW_HOOKED(mbedtls_internal_sha1_process);
CW_HOOKED(mbedtls_internal_sha256_process);
CW_HOOKED(mbedtls_internal_sha512_process);
CW_HOOKED(mbedtls_sha1_update);
CW_HOOKED(mbedtls_sha256_update);
CW_HOOKED(mbedtls_sha512_update);
#ifdef MBEDTLS_CIPHER_MODE_CBC
CW_HOOKED(mbedtls_aes_crypt_cbc);
#endif
#ifdef MBEDTLS_CIPHER_MODE_CTR
CW_HOOKED(mbedtls_aes_crypt_ctr);
#endif
CW_HOOKED(mbedtls_gcm_update);
CW_HOOKED(mbedtls_internal_aes_encrypt);
#ifndef MBEDTLS_BLOCK_CIPHER_NO_DECRYPT
CW_HOOKED(mbedtls_aes_setkey_dec);
CW_HOOKED(mbedtls_internal_aes_decrypt);
#endif
CW_HOOKED(mbedtls_ecp_group_load);
CW_HOOKED(mbedtls_ecp_mul_restartable);
#ifdef MBEDTLS_ECP_SHORT_WEIERSTRASS_ENABLED
CW_HOOKED(mbedtls_ecp_muladd_restartable);
#endif
CW_HOOKED(mbedtls_ecdsa_sign_restartable);
CW_HOOKED(mbedtls_ecdsa_verify_restartable);
CW_HOOKED(mbedtls_ecdh_gen_public);
CW_HOOKED(mbedtls_ecdh_compute_shared);
CW_HOOKED(mbedtls_pk_sign_restartable);
CW_HOOKED(mbedtls_pk_sign_ext);
CW_HOOKED(mbedtls_pk_verify_restartable);
CW_HOOKED(mbedtls_pk_verify_ext);
CW_HOOKED(mbedtls_ssl_setup);
CW_HOOKED(mbedtls_ssl_handshake_step);
CW_HOOKED(mbedtls_ssl_read);
CW_HOOKED(mbedtls_ssl_write);
CW_HOOKED(mbedtls_ssl_fetch_input);
CW_HOOKED(mbedtls_ssl_parse_certificate);
CW_HOOKED(mbedtls_ssl_prepare_handshake_record);

/* ---- Optional for a port: many blocks in one call, as a driver with DMA takes them ----
 *
 * Each returns false to have the blocks offered one by one, through cw_port.h.
 */

/* Compresses `count` blocks in a row into `state`. */
bool cw_port_sha_blocks(uint32_t kind, void *state, const uint8_t *blocks, size_t count);

/* Runs whole blocks through a mode, and leaves in `iv` what the next block needs. */
typedef enum { CW_CBC_ENCRYPT, CW_CBC_DECRYPT, CW_CTR } CwChain;
bool cw_port_aes_blocks(CwChain chain, const uint8_t *key, size_t key_bytes, uint8_t iv[16],
                        const uint8_t *input, uint8_t *output, size_t size);

/* While held, single blocks come under one key, so the accelerator may stay on and loaded. */
void cw_port_aes_hold(bool held);

/* Optional for a port: the longest operand of a power, in words. */
size_t cw_port_power_words(void);

/* ecp.c reads these in place of two of its constants. */
int cw_fixed_point(void);
unsigned char cw_window_size(void);

/* ---- For cw_tls.c ---- */

/* Takes the sizes from the board's settings. Fails for an option that the protocol rules out. */
int cw_tls_size_buffers(bool datagram, bool tls13);

typedef struct {
    CwBytes roots; /* in DER */
    bool anchored; /* One of them has verified this handshake's chain. */
} CwBundle;

/* A callback for mbedtls_ssl_conf_verify, with a CwBundle. */
int cw_verify_with_bundle(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flags);

#endif
