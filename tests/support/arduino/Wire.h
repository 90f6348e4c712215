#pragma once
#include "Arduino.h"

class TwoWire {
  public:
    void begin();
    void setClock(uint32_t frequency);
    void beginTransmission(uint8_t address);
    size_t write(const uint8_t *data, size_t size);
    uint8_t endTransmission(bool stop);
    uint8_t requestFrom(uint8_t address, uint8_t size);
    int read();
};
extern TwoWire Wire;
