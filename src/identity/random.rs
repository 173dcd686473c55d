//! Keys, tokens and ids.

use data_encoding::HEXLOWER;

/// Two hex digits for each of `BYTES` bytes that nobody can guess.
pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    HEXLOWER.encode(&bytes)
}
