#pragma once
#include "Arduino.h"

enum wifi_mode_t { WIFI_OFF, WIFI_STA, WIFI_AP };
enum wl_status_t { WL_CONNECTED = 3, WL_CONNECT_FAILED = 4, WL_DISCONNECTED = 6 };
enum WiFiEvent_t { ARDUINO_EVENT_WIFI_STA_DISCONNECTED };
enum {
    WIFI_REASON_4WAY_HANDSHAKE_TIMEOUT = 15,
    WIFI_REASON_NO_AP_FOUND = 201,
    WIFI_REASON_AUTH_FAIL = 202,
    WIFI_REASON_HANDSHAKE_TIMEOUT = 204,
};
union WiFiEventInfo_t {
    struct {
        uint8_t reason;
    } wifi_sta_disconnected;
};

class WiFiClass {
  public:
    void persistent(bool persistent);
    size_t onEvent(void (*callback)(WiFiEvent_t, WiFiEventInfo_t), WiFiEvent_t event);
    bool mode(wifi_mode_t mode);
    wifi_mode_t getMode();
    bool setSleep(bool enabled);
    wl_status_t begin(const char *ssid, const char *passphrase);
    bool softAP(const char *ssid, const char *passphrase);
    wl_status_t status();
    uint32_t localIP(); /* really an IPAddress, which converts to this */
    uint32_t softAPIP();
};
extern WiFiClass WiFi;
