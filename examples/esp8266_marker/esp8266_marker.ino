/* An ESP8266 that makes one HTTPS request a second, with the marker high meanwhile.
 * Wire GPIO4 (D2) to the bridge, and record it with `cipherwatt monitor --board esp8266`. */
#include <ESP8266WiFi.h>

static const char NETWORK[] = "your network";
static const char PASSWORD[] = "its password";
static const char SERVER[] = "your.server";
static const char CA[] = "-----BEGIN CERTIFICATE-----\n...\n-----END CERTIFICATE-----\n";

enum { MARKER_PIN = 4 };

void setup() {
    pinMode(MARKER_PIN, OUTPUT);
    WiFi.begin(NETWORK, PASSWORD);
    configTime(0, 0, "pool.ntp.org"); /* a certificate is checked against the date */
    while (time(nullptr) < 1700000000) {
        delay(100);
    }
}

void loop() {
    static const BearSSL::X509List trusted(CA);
    BearSSL::WiFiClientSecure client;
    client.setTrustAnchors(&trusted);
    digitalWrite(MARKER_PIN, HIGH);
    if (client.connect(SERVER, 443) != 0) {
        client.printf("GET / HTTP/1.0\r\nHost: %s\r\n\r\n", SERVER);
        while (client.read() >= 0 || client.connected() != 0) {
            yield();
        }
    }
    client.stop();
    digitalWrite(MARKER_PIN, LOW);
    delay(1000);
}
