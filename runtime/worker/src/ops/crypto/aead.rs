//! GCM and ChaCha20-Poly1305 as streams. The crates of these names need the whole message at once.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use ghash::GHash;
use ghash::universal_hash::consts::U16;
use ghash::universal_hash::{KeyInit, UniversalHash};
use poly1305::Poly1305;

use super::aes::{Aes, Block, Counter};
use super::cipher::Cipher;

const BLOCK: usize = size_of::<Block>();
const CHACHA_BLOCK: usize = 64;

impl Cipher for ChaCha20 {
    fn apply(&mut self, data: &mut [u8]) {
        // The keystream ends after 256 GB, and no plaintext may pass for ciphertext then.
        if self.try_apply_keystream(data).is_err() {
            data.fill(0);
        }
    }
}

/// Both constructions hash the additional data, the ciphertext and then the two lengths.
struct Authenticated<C, H> {
    cipher: C,
    encrypts: bool,
    hash: H,
    /// Less than a block, not hashed yet.
    pending: Vec<u8>,
    additional_length: u64,
    text_length: u64,
    encode_length: fn(u64) -> [u8; 8],
    tag_mask: Block,
}

impl<C, H: UniversalHash<BlockSize = U16>> Authenticated<C, H> {
    fn new(cipher: C, encrypts: bool, hash: H, encode_length: fn(u64) -> [u8; 8], tag_mask: Block) -> Self {
        Self {
            cipher,
            encrypts,
            hash,
            pending: Vec::new(),
            additional_length: 0,
            text_length: 0,
            encode_length,
            tag_mask,
        }
    }

    fn absorb(&mut self, data: &[u8]) {
        let (head, rest) = data.split_at(data.len().min((BLOCK - self.pending.len()) % BLOCK));
        self.pending.extend_from_slice(head);
        if self.pending.len() == BLOCK {
            self.end_block();
        }
        let (blocks, tail) = rest.split_at(rest.len() - rest.len() % BLOCK);
        self.hash.update_padded(blocks);
        self.pending.extend_from_slice(tail);
    }

    fn end_block(&mut self) {
        self.hash.update_padded(&self.pending);
        self.pending.clear();
    }
}

impl<C: Cipher, H: UniversalHash<BlockSize = U16>> Cipher for Authenticated<C, H> {
    fn authenticate(&mut self, data: &[u8]) {
        self.additional_length += data.len() as u64;
        self.absorb(data);
    }

    fn apply(&mut self, data: &mut [u8]) {
        if self.text_length == 0 && !data.is_empty() {
            self.end_block();
        }
        self.text_length += data.len() as u64;
        if self.encrypts {
            self.cipher.apply(data);
            self.absorb(data);
        } else {
            self.absorb(data);
            self.cipher.apply(data);
        }
    }

    fn tag(mut self: Box<Self>) -> Block {
        self.end_block();
        let lengths = [self.additional_length, self.text_length].map(self.encode_length);
        self.hash.update_padded(lengths.as_flattened());
        let hash = self.hash.finalize();
        std::array::from_fn(|index| hash[index] ^ self.tag_mask[index])
    }
}

fn bit_length(bytes: u64) -> [u8; 8] {
    (bytes * 8).to_be_bytes()
}

pub fn gcm(aes: Aes, iv: &[u8], encrypts: bool) -> Option<Box<dyn Cipher>> {
    let mut hash_key = [0; BLOCK];
    aes.encrypt(&mut hash_key);
    let hash = GHash::new(&hash_key.into());
    let first_counter = if iv.len() == 12 {
        super::aes::block(&[iv, &[0, 0, 0, 1]].concat())?
    } else {
        let mut hash = hash.clone();
        hash.update_padded(iv);
        hash.update_padded([[0; 8], bit_length(iv.len() as u64)].as_flattened());
        hash.finalize().into()
    };
    let mut counter = Counter::new(aes, first_counter, 32)?;
    let mut tag_mask = [0; BLOCK];
    counter.apply(&mut tag_mask);
    Some(Box::new(Authenticated::new(counter, encrypts, hash, bit_length, tag_mask)))
}

/// As in OpenSSL, the IV is the number of the first block and then the nonce.
pub fn chacha20(key: &[u8], iv: &[u8]) -> Option<Box<dyn Cipher>> {
    let (first_block, nonce) = iv.split_first_chunk()?;
    let mut chacha = ChaCha20::new_from_slices(key, nonce).ok()?;
    chacha.try_seek(u64::from(u32::from_le_bytes(*first_block)) * CHACHA_BLOCK as u64).ok()?;
    Some(Box::new(chacha))
}

pub fn chacha20_poly1305(key: &[u8], nonce: &[u8], encrypts: bool) -> Option<Box<dyn Cipher>> {
    let mut chacha = ChaCha20::new_from_slices(key, nonce).ok()?;
    let mut first_block = [0; CHACHA_BLOCK];
    chacha.apply(&mut first_block);
    let hash = Poly1305::new_from_slice(&first_block[..poly1305::KEY_SIZE]).ok()?;
    Some(Box::new(Authenticated::new(chacha, encrypts, hash, u64::to_le_bytes, [0; BLOCK])))
}
