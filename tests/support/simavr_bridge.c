/* An ATmega328P in simavr, as a library for ctypes. Its UART, I2C bus and marker pin go to Python.
 */
#include <avr_ioport.h>
#include <avr_twi.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <string.h>

enum { CLOCK_HZ = 16000000, FLASH_BYTES = 32768, MEMORY = 1 << 16, TWCR = 0xBC, TWINT = 0x80 };

/* `size` is 0 to ask whether the chip is there. A read returns the register, and -1 is no answer.
 */
typedef int (*Transfer)(double time_s, int address, int reads, const uint8_t *data, int size);

static avr_t *avr;
static Transfer transfer;
static avr_irq_t *twi_input;
static uint8_t sent[MEMORY], written[8], selected;
static int sent_size, written_size, word, bytes_read;

double bridge_time_s(void) { return (double)avr->cycle / CLOCK_HZ; }
uint8_t *bridge_flash(void) { return avr->flash; }

static void on_uart(avr_irq_t *irq, uint32_t value, void *unused) {
    (void)irq;
    (void)unused;
    if (sent_size < MEMORY) {
        sent[sent_size++] = (uint8_t)value;
    }
}

static void on_twi(avr_irq_t *irq, uint32_t value, void *unused) {
    const avr_twi_msg_irq_t message = {.u.v = value};
    const unsigned kind = message.u.twi.msg;
    (void)irq;
    (void)unused;
    if ((kind & (TWI_COND_START | TWI_COND_STOP)) != 0 && written_size > 0) {
        transfer(bridge_time_s(), selected >> 1, 0, written, written_size);
        written_size = 0;
    }
    if ((kind & TWI_COND_START) != 0) {
        selected = message.u.twi.addr;
        word = transfer(bridge_time_s(), selected >> 1, selected & 1, written, 0);
        bytes_read = 0;
        if (word >= 0) {
            avr_raise_irq(twi_input, avr_twi_irq_msg(TWI_COND_ACK, selected, 1));
        }
    } else if ((kind & TWI_COND_WRITE) != 0 && word >= 0 && written_size < (int)sizeof written) {
        written[written_size++] = message.u.twi.data;
        avr_raise_irq(twi_input, avr_twi_irq_msg(TWI_COND_ACK, selected, 1));
    } else if ((kind & TWI_COND_READ) != 0 && word >= 0) {
        const uint8_t byte = (uint8_t)(bytes_read++ == 0 ? word >> 8 : word);
        avr_raise_irq(twi_input, avr_twi_irq_msg(TWI_COND_READ, selected, byte));
    }
}

/* The chip clears TWINT when it is written as 1. simavr 1.6 leaves it set. */
static void on_twi_control(avr_t *chip, avr_io_addr_t address, uint8_t value, void *unused) {
    (void)unused;
    chip->data[address] &= (uint8_t)~(value & TWINT);
}

/* Starts at `entry`, as after a press on reset. */
void bridge_boot(const uint8_t *flash, uint32_t entry, Transfer on_transfer) {
    uint32_t flags = 0;
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr->frequency = CLOCK_HZ;
    memcpy(avr->flash, flash, FLASH_BYTES);
    avr->codeend = avr->flashend;
    avr->pc = entry;
    avr->data[0x54] = 2; /* MCUSR: an external reset */
    transfer = on_transfer;
    sent_size = written_size = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT),
                            on_uart, NULL);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), TWI_IRQ_OUTPUT), on_twi,
                            NULL);
    avr_register_io_write(avr, TWCR, on_twi_control, NULL);
    twi_input = avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), TWI_IRQ_INPUT);
}

void bridge_receive(uint8_t byte) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
}

void bridge_marker(int high) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2), high);
}

/* Runs up to a time, and returns how many bytes the UART has put into `output`. */
int bridge_run(double until_s, uint8_t *output) {
    while (bridge_time_s() < until_s && avr_run(avr) < cpu_Done) {
    }
    const int size = sent_size;
    memcpy(output, sent, size);
    sent_size = 0;
    return size;
}
