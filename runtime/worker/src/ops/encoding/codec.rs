//! Hex, base64 and UTF-16 as `Buffer` reads them: bad input is skipped or ends the text, and
//! never fails. Each writer fills as much of its target as it can and returns the byte count.

use base64_simd::{AsOut, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

const NOT_A_DIGIT: u8 = 0xff;

/// Characters given to the SIMD decoder at once. Checked and then decoded while still cached.
const BASE64_BLOCK: usize = 16 * 1024;

const fn digit_values(alphabets: [&[u8]; 2]) -> [u8; 256] {
    let mut values = [NOT_A_DIGIT; 256];
    let mut value = 0;
    while value < alphabets[0].len() {
        values[alphabets[0][value] as usize] = value as u8;
        values[alphabets[1][value] as usize] = value as u8;
        value += 1;
    }
    values
}

const HEX_VALUES: [u8; 256] = digit_values([b"0123456789abcdef", b"0123456789ABCDEF"]);
const BASE64_VALUES: [u8; 256] = digit_values([
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
]);

/// Node looks only at the low byte of a UTF-16 code unit.
fn low_byte(unit: impl Into<u16>) -> usize {
    usize::from(unit.into() & 0xff)
}

pub fn encode_hex(bytes: &[u8]) -> Vec<u8> {
    // Arithmetic instead of a table, so that the loop is vectorised.
    let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
    let pairs: Vec<[u8; 2]> = bytes.iter().map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect();
    pairs.into_flattened()
}

/// Stops at the first pair that is not two hex digits.
pub fn decode_hex<U: Copy + Into<u16>>(text: &[U], target: &mut [u8]) -> usize {
    let mut written = 0;
    for (pair, byte) in text.as_chunks::<2>().0.iter().zip(target) {
        let [high, low] = pair.map(|unit| HEX_VALUES[low_byte(unit)]);
        if high | low == NOT_A_DIGIT {
            break;
        }
        *byte = high << 4 | low;
        written += 1;
    }
    written
}

/// Gives what [`decode_base64_leniently`] gives, with SIMD for as long as the text is clean.
pub fn decode_base64(text: &[u8], target: &mut [u8]) -> usize {
    let groups = (text.len() / 4).min(target.len() / 3);
    let mut read = 0;
    let mut written = 0;
    for block in text[..groups * 4].chunks(BASE64_BLOCK) {
        let alphabets = [&STANDARD_NO_PAD, &URL_SAFE_NO_PAD];
        let alphabet = alphabets.into_iter().find(|alphabet| alphabet.check(block).is_ok());
        let Some(Ok(bytes)) = alphabet.map(|it| it.decode(block, target[written..].as_out())) else {
            break;
        };
        read += block.len();
        written += bytes.len();
    }
    written + decode_base64_leniently(&text[read..], &mut target[written..])
}

/// Takes both alphabets, skips other characters and stops at the first `=`.
pub fn decode_base64_leniently<U: Copy + Into<u16>>(mut text: &[U], target: &mut [u8]) -> usize {
    let (mut bits, mut bit_count, mut written) = (0u32, 0, 0);
    loop {
        while bit_count == 0
            && let Some((group, rest)) = text.split_first_chunk::<4>()
            && let Some(bytes) = target.get_mut(written..written + 3)
            && let [a, b, c, d] = group.map(|unit| BASE64_VALUES[low_byte(unit)])
            && a | b | c | d != NOT_A_DIGIT
        {
            bytes.copy_from_slice(&[a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d]);
            written += 3;
            text = rest;
        }
        let Some((&unit, rest)) = text.split_first() else {
            return written;
        };
        if low_byte(unit) == usize::from(b'=') || written == target.len() {
            return written;
        }
        text = rest;
        let value = BASE64_VALUES[low_byte(unit)];
        if value != NOT_A_DIGIT {
            bits = bits << 6 | u32::from(value);
            bit_count += 6;
        }
        if bit_count >= 8 {
            bit_count -= 8;
            target[written] = (bits >> bit_count) as u8;
            written += 1;
        }
    }
}

pub fn write_utf16<U: Copy + Into<u16>>(text: &[U], target: &mut [u8]) -> usize {
    for (&unit, pair) in text.iter().zip(target.as_chunks_mut().0) {
        *pair = unit.into().to_le_bytes();
    }
    text.len().min(target.len() / 2) * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_bytes(random: &mut fastrand::Rng, limit: usize) -> Vec<u8> {
        (0..random.usize(..limit)).map(|_| random.u8(..)).collect()
    }

    #[test]
    fn base64_survives_stray_characters_and_never_writes_past_its_count() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let bytes = random_bytes(&mut random, if round % 10 == 0 { 40_000 } else { 20 });
            let alphabet = if random.bool() { base64_simd::STANDARD } else { URL_SAFE_NO_PAD };
            let mut text: Vec<u8> = alphabet.encode_type(&bytes);
            for _ in 0..random.usize(..3) {
                text.insert(random.usize(..=text.len()), b"\n *\xe9"[random.usize(..4)]);
            }
            let mut target = vec![7; random.usize(..bytes.len() * 2 + 1)];
            let written = decode_base64(&text, &mut target);
            assert_eq!(target[..written], bytes[..bytes.len().min(target.len())]);
            assert!(target[written..].iter().all(|&byte| byte == 7));
        }
    }

    #[test]
    fn hex_is_read_up_to_the_first_bad_pair() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let bytes = random_bytes(&mut random, 100);
            let mut text = encode_hex(&bytes);
            let bad = random.usize(..=text.len());
            text.insert(bad, b'g');
            let mut target = [0; 100];
            let written = decode_hex(&text, &mut target);
            assert_eq!(target[..written], bytes[..bad / 2]);
        }
    }
}
