//! The modes of AES (NIST SP 800-38A, RFC 3394), written once for all three sizes of key.

use aes::cipher::inout::InOutBuf;
use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};

use super::cipher::Cipher;

const BLOCK: usize = 16;
/// Enough blocks at once to keep the processor's AES units busy.
const BATCH: usize = 32 * BLOCK;

pub type Block = [u8; BLOCK];

pub fn block(bytes: &[u8]) -> Option<Block> {
    bytes.try_into().ok()
}

fn xor(data: &mut [u8], mask: &[u8]) {
    data.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
}

pub enum Aes {
    Bits128(Box<Aes128>),
    Bits192(Box<Aes192>),
    Bits256(Box<Aes256>),
}

impl Aes {
    pub fn new(key: &[u8]) -> Option<Self> {
        Some(match key.len() {
            16 => Self::Bits128(Box::new(Aes128::new_from_slice(key).ok()?)),
            24 => Self::Bits192(Box::new(Aes192::new_from_slice(key).ok()?)),
            _ => Self::Bits256(Box::new(Aes256::new_from_slice(key).ok()?)),
        })
    }

    pub fn encrypt(&self, data: &mut [u8]) {
        let (blocks, _) = InOutBuf::from(data).into_chunks();
        match self {
            Self::Bits128(aes) => aes.encrypt_blocks_inout(blocks),
            Self::Bits192(aes) => aes.encrypt_blocks_inout(blocks),
            Self::Bits256(aes) => aes.encrypt_blocks_inout(blocks),
        }
    }

    fn decrypt(&self, data: &mut [u8]) {
        let (blocks, _) = InOutBuf::from(data).into_chunks();
        match self {
            Self::Bits128(aes) => aes.decrypt_blocks_inout(blocks),
            Self::Bits192(aes) => aes.decrypt_blocks_inout(blocks),
            Self::Bits256(aes) => aes.decrypt_blocks_inout(blocks),
        }
    }
}

pub struct Ecb {
    pub aes: Aes,
    pub encrypts: bool,
}

impl Cipher for Ecb {
    fn apply(&mut self, data: &mut [u8]) {
        if self.encrypts { self.aes.encrypt(data) } else { self.aes.decrypt(data) }
    }
}

pub struct Cbc {
    pub aes: Aes,
    pub encrypts: bool,
    pub previous: Block,
}

impl Cipher for Cbc {
    fn apply(&mut self, data: &mut [u8]) {
        for block in data.as_chunks_mut::<BLOCK>().0 {
            if self.encrypts {
                xor(block, &self.previous);
                self.aes.encrypt(block);
                self.previous = *block;
            } else {
                let previous = std::mem::replace(&mut self.previous, *block);
                self.aes.decrypt(block);
                xor(block, &previous);
            }
        }
    }
}

enum FedBack {
    Result,
    Input,
    Keystream,
}

/// CFB and OFB, which differ in what is encrypted to get the next block of keystream.
pub struct Feedback {
    aes: Aes,
    register: Block,
    used: usize,
    fed_back: FedBack,
}

impl Feedback {
    pub fn cipher(aes: Aes, iv: Block, encrypts: bool) -> Self {
        Self { aes, register: iv, used: BLOCK, fed_back: if encrypts { FedBack::Result } else { FedBack::Input } }
    }

    pub fn output(aes: Aes, iv: Block) -> Self {
        Self { aes, register: iv, used: BLOCK, fed_back: FedBack::Keystream }
    }
}

impl Cipher for Feedback {
    fn apply(&mut self, data: &mut [u8]) {
        for byte in data {
            if self.used == BLOCK {
                self.aes.encrypt(&mut self.register);
                self.used = 0;
            }
            let (input, keystream) = (*byte, self.register[self.used]);
            *byte ^= keystream;
            self.register[self.used] = match self.fed_back {
                FedBack::Result => *byte,
                FedBack::Input => input,
                FedBack::Keystream => keystream,
            };
            self.used += 1;
        }
    }
}

/// CFB8, which encrypts a whole block for each byte.
pub struct ByteFeedback {
    pub aes: Aes,
    pub encrypts: bool,
    pub register: Block,
}

impl Cipher for ByteFeedback {
    fn apply(&mut self, data: &mut [u8]) {
        for byte in data {
            let (input, mut keystream) = (*byte, self.register);
            self.aes.encrypt(&mut keystream);
            *byte ^= keystream[0];
            self.register.copy_within(1.., 0);
            self.register[BLOCK - 1] = if self.encrypts { *byte } else { input };
        }
    }
}

pub struct Counter {
    aes: Aes,
    next: u128,
    /// The bits of `next` that count, and wrap around by themselves.
    counting: u128,
    keystream: [u8; BATCH],
    used: usize,
}

impl Counter {
    pub fn new(aes: Aes, first: Block, counter_bits: u32) -> Option<Self> {
        let counting = u128::MAX.checked_shr(u128::BITS.checked_sub(counter_bits)?)?;
        Some(Self { aes, next: u128::from_be_bytes(first), counting, keystream: [0; BATCH], used: BATCH })
    }

    fn refill(&mut self) {
        for block in self.keystream.as_chunks_mut().0 {
            *block = self.next.to_be_bytes();
            self.next = (self.next & !self.counting) | (self.next.wrapping_add(1) & self.counting);
        }
        self.aes.encrypt(&mut self.keystream);
        self.used = 0;
    }
}

impl Cipher for Counter {
    fn apply(&mut self, mut data: &mut [u8]) {
        while !data.is_empty() {
            if self.used == BATCH {
                self.refill();
            }
            let (piece, rest) = data.split_at_mut(data.len().min(BATCH - self.used));
            xor(piece, &self.keystream[self.used..]);
            self.used += piece.len();
            data = rest;
        }
    }
}

pub fn key_wrap(aes: &Aes, data: &mut [u8], wraps: bool) {
    // RFC 5649 encrypts a key of a single half block directly.
    if data.len() == BLOCK {
        return if wraps { aes.encrypt(data) } else { aes.decrypt(data) };
    }
    let Some((check, halves)) = data.as_chunks_mut::<8>().0.split_first_mut() else { return };
    let steps = 6 * halves.len();
    for count in 0..steps {
        let step = if wraps { count } else { steps - 1 - count };
        let stamp = (step as u64 + 1).to_be_bytes();
        let half = &mut halves[step % halves.len()];
        let mut block = [*check, *half];
        if wraps {
            aes.encrypt(block.as_flattened_mut());
            xor(&mut block[0], &stamp);
        } else {
            xor(&mut block[0], &stamp);
            aes.decrypt(block.as_flattened_mut());
        }
        [*check, *half] = block;
    }
}
