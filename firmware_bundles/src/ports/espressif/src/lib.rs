//! What the firmware and the bridge share on an ESP32-C3 or C6.
#![no_std]

pub mod link;

use esp_hal::time::Instant;

/// Microseconds since reset, by a timer that does not follow the CPU clock.
pub fn now_us() -> u64 {
    Instant::now().duration_since_epoch().as_micros()
}

/// The host sees the start-up frame, and reports a reset.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    esp_hal::system::software_reset()
}

/// Makes a slice of a C array, which may be null when it is empty.
///
/// # Safety
/// `data` points to `size` items that nothing changes meanwhile.
pub unsafe fn items<'a, T>(data: *const T, size: usize) -> &'a [T] {
    if size == 0 { &[] } else { unsafe { core::slice::from_raw_parts(data, size) } }
}

/// As [`items`], for writing.
///
/// # Safety
/// `data` points to `size` items that nothing else uses meanwhile.
pub unsafe fn items_mut<'a, T>(data: *mut T, size: usize) -> &'a mut [T] {
    if size == 0 { &mut [] } else { unsafe { core::slice::from_raw_parts_mut(data, size) } }
}

/// Writes, then reads after a repeated start. Either part may be empty.
pub fn transfer(
    bus: &mut esp_hal::i2c::master::I2c<'_, esp_hal::Blocking>,
    address: u8,
    out: &[u8],
    into: &mut [u8],
) -> Result<(), esp_hal::i2c::master::Error> {
    match (out.is_empty(), into.is_empty()) {
        (_, true) => bus.write(address, out),
        (true, false) => bus.read(address, into),
        (false, false) => bus.write_read(address, out, into),
    }
}
