/* Elliptic-curve and RSA keys, from the host's settings. */
#include "cw_keys.h"
#include "mbedtls/ecdh.h"

const CwSetting CW_KEYS_SETTINGS[] = {CW_SETTING_CURVE, CW_SETTING_PUBLIC, CW_SETTING_SECRET,
                                      CW_SETTINGS_END};

int cw_curve_read_peer(CwCurveKeys *keys, CwBytes point) {
    return cw_crypto(
        mbedtls_ecp_point_read_binary(&keys->group, &keys->peer, point.data, point.size));
}

int cw_curve_load(CwCurveKeys *keys) {
    const mbedtls_ecp_curve_info *info =
        mbedtls_ecp_curve_info_from_tls_id((uint16_t)cw_number(CW_SETTING_CURVE));
    const CwBytes secret = cw_bytes(CW_SETTING_SECRET);
    mbedtls_ecp_group_init(&keys->group);
    mbedtls_mpi_init(&keys->secret);
    mbedtls_mpi_init(&keys->shared);
    mbedtls_ecp_point_init(&keys->own);
    mbedtls_ecp_point_init(&keys->peer);
    if (info == NULL) {
        return cw_fail("unsupported", "this mbedTLS does not support the curve");
    }
    CW_TRY(cw_crypto(mbedtls_ecp_group_load(&keys->group, info->grp_id)));
    keys->montgomery = mbedtls_ecp_get_type(&keys->group) == MBEDTLS_ECP_TYPE_MONTGOMERY;
    keys->field_bytes = (keys->group.pbits + 7) / 8;
    keys->order_bytes = keys->montgomery ? keys->field_bytes : mbedtls_mpi_size(&keys->group.N);
    keys->point_bytes = keys->montgomery ? keys->field_bytes : (2 * keys->field_bytes) + 1;
    CW_TRY(cw_crypto((keys->montgomery ? mbedtls_mpi_read_binary_le : mbedtls_mpi_read_binary)(
        &keys->secret, secret.data, secret.size)));
    return cw_bytes(CW_SETTING_PUBLIC).size > 0
               ? cw_curve_read_peer(keys, cw_bytes(CW_SETTING_PUBLIC))
               : 0;
}

int cw_curve_generate(CwCurveKeys *keys, uint8_t *point) {
    size_t size = 0;
    CW_TRY(cw_crypto(
        mbedtls_ecdh_gen_public(&keys->group, &keys->secret, &keys->own, cw_random, NULL)));
    return cw_crypto(mbedtls_ecp_point_write_binary(
        &keys->group, &keys->own, MBEDTLS_ECP_PF_UNCOMPRESSED, &size, point, keys->point_bytes));
}

int cw_curve_agree(CwCurveKeys *keys, uint8_t *shared) {
    CW_TRY(cw_crypto(mbedtls_ecdh_compute_shared(&keys->group, &keys->shared, &keys->peer,
                                                 &keys->secret, cw_random, NULL)));
    return cw_crypto((keys->montgomery ? mbedtls_mpi_write_binary_le : mbedtls_mpi_write_binary)(
        &keys->shared, shared, keys->field_bytes));
}

void cw_curve_free(CwCurveKeys *keys) {
    mbedtls_ecp_group_free(&keys->group);
    mbedtls_mpi_free(&keys->secret);
    mbedtls_mpi_free(&keys->shared);
    mbedtls_ecp_point_free(&keys->own);
    mbedtls_ecp_point_free(&keys->peer);
}

#ifdef MBEDTLS_RSA_C
int cw_rsa_load(mbedtls_pk_context *key, int padding) {
    const CwBytes secret = cw_bytes(CW_SETTING_SECRET);
    const CwBytes public_key = cw_bytes(CW_SETTING_PUBLIC);
    CW_TRY(cw_crypto(
        secret.size > 0
            ? mbedtls_pk_parse_key(key, secret.data, secret.size, NULL, 0, cw_random, NULL)
            : mbedtls_pk_parse_public_key(key, public_key.data, public_key.size)));
    if (mbedtls_pk_rsa(*key) == NULL) {
        return cw_fail("setting", "the key is not an RSA key");
    }
    return cw_crypto(mbedtls_rsa_set_padding(mbedtls_pk_rsa(*key), padding, MBEDTLS_MD_SHA256));
}
#endif
