#pragma once
#include "WiFi.h"

void configTime(int timezone, int daylight_offset_s, const char *server);

namespace BearSSL {
struct X509List {
    explicit X509List(const char *pem);
};
struct WiFiClientSecure {
    void setTrustAnchors(const X509List *anchors);
    int connect(const char *name, uint16_t port);
    size_t printf(const char *format, ...);
    int read();
    uint8_t connected();
    void stop();
};
} // namespace BearSSL
