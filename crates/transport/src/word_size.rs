//! What a 32-bit process cannot hold. Values are encoded alike for all word sizes, so whoever reads
//! one checks it.

use std::io;

use parhive_core::{Error, ErrorId, Result, units};

/// The most elements of an array in a 32-bit Octave, which reserves the largest index.
const MAX_ELEMENTS: u64 = i32::MAX as u64 - 1;

pub const IS_32_BIT: bool = usize::BITS == 32;

fn too_large(what: String) -> Error {
    let message = format!(
        "{what} is too large for the 32-bit parhive on {}. Send less at a time, or leave that \
         machine out with ExcludeNodes.",
        parhive_sys::machine::host_name()
    );
    Error::new(ErrorId::ValueTooLarge, message)
}

fn check_for_32_bits(dims: &[u64]) -> Result<()> {
    // Octave multiplies the other dimensions of an empty array too.
    if dims.iter().fold(1, |count: u64, &it| count.saturating_mul(it.max(1))) <= MAX_ELEMENTS {
        return Ok(());
    }
    let size = dims.iter().map(u64::to_string).collect::<Vec<_>>().join("x");
    Err(too_large(format!("an array of {size} elements")))
}

/// Fails if this is a 32-bit process whose Octave cannot count the elements of such an array.
pub fn check_size(dims: &[u64]) -> Result<()> {
    if IS_32_BIT { check_for_32_bits(dims) } else { Ok(()) }
}

/// The error for a payload that a 32-bit process has failed to map.
/// [`crate::Payload::transfer_error`] unwraps it.
pub(crate) fn no_address_space(bytes: u64) -> io::Error {
    io::Error::other(too_large(format!("a value of {}", units::size(bytes))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Payload;

    #[test]
    fn a_32_bit_process_refuses_what_its_index_cannot_count() {
        for dims in [&[MAX_ELEMENTS, 1][..], &[46_340, 46_340], &[0, 0], &[1 << 10; 3]] {
            assert_eq!(check_for_32_bits(dims), Ok(()));
        }
        let wrap_to_zero = [[1 << 16; 2], [1 << 32, 1], [1 << 32; 2]];
        let others = [[MAX_ELEMENTS + 1, 1], [46_341; 2], [0, 1 << 31], [u64::MAX; 2]];
        for dims in wrap_to_zero.into_iter().chain(others) {
            let error = check_for_32_bits(&dims).unwrap_err();
            assert!(error.is(ErrorId::ValueTooLarge));
            assert!(error.message.contains(&format!("{}x{}", dims[0], dims[1])), "{error}");
            assert_eq!(check_size(&dims).is_err(), IS_32_BIT);
        }
    }

    #[test]
    fn a_lack_of_address_space_keeps_its_identifier() {
        let error = Payload::transfer_error(no_address_space(3 << 30));
        assert!(error.is(ErrorId::ValueTooLarge) && error.message.contains("3.0 GB"), "{error}");
    }
}
