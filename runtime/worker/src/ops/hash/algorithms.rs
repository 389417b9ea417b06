//! The digest algorithms, by the names in `shims/node/crypto/algorithms.ts`.

use digest::core_api::BlockSizeUser;
use digest::{Digest, ExtendableOutput, FixedOutput, KeyInit, Update};
use hmac::SimpleHmac;

pub trait Hasher {
    fn update(&mut self, data: &[u8]);
    fn copy(&self) -> Box<dyn Hasher>;
    /// Writes as much of the digest as `output` holds.
    fn finish(self: Box<Self>, output: &mut [u8]);
}

#[derive(Clone)]
struct State<D> {
    digest: D,
    finish: fn(D, &mut [u8]),
}

impl<D: Update + Clone + 'static> Hasher for State<D> {
    fn update(&mut self, data: &[u8]) {
        self.digest.update(data);
    }

    fn copy(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }

    fn finish(self: Box<Self>, output: &mut [u8]) {
        (self.finish)(self.digest, output);
    }
}

fn fixed<D: FixedOutput + Clone + 'static>(digest: D) -> Box<dyn Hasher> {
    let finish = |digest: D, output: &mut [u8]| {
        output.iter_mut().zip(digest.finalize_fixed()).for_each(|(slot, byte)| *slot = byte);
    };
    Box::new(State { digest, finish })
}

fn hash_or_hmac<D>(key: Option<&[u8]>) -> Option<Box<dyn Hasher>>
where
    D: Digest + FixedOutput + BlockSizeUser + Clone + 'static,
{
    match key {
        Some(key) => SimpleHmac::<D>::new_from_slice(key).ok().map(fixed),
        None => Some(fixed(D::new())),
    }
}

/// The usual digests come from ring, whose assembly is twice as fast on processors without SHA instructions.
#[derive(Clone)]
enum Assembled {
    Hash(ring::digest::Context),
    Hmac(ring::hmac::Context),
}

impl Hasher for Assembled {
    fn update(&mut self, data: &[u8]) {
        match self {
            Self::Hash(context) => context.update(data),
            Self::Hmac(context) => context.update(data),
        }
    }

    fn copy(&self) -> Box<dyn Hasher> {
        Box::new(self.clone())
    }

    fn finish(self: Box<Self>, output: &mut [u8]) {
        let mut fill = |digest: &[u8]| output.iter_mut().zip(digest).for_each(|(slot, byte)| *slot = *byte);
        match *self {
            Self::Hash(context) => fill(context.finish().as_ref()),
            Self::Hmac(context) => fill(context.sign().as_ref()),
        }
    }
}

fn assembled(algorithm: ring::hmac::Algorithm, key: Option<&[u8]>) -> Box<dyn Hasher> {
    Box::new(match key {
        Some(key) => Assembled::Hmac(ring::hmac::Context::with_key(&ring::hmac::Key::new(algorithm, key))),
        None => Assembled::Hash(ring::digest::Context::new(algorithm.digest_algorithm())),
    })
}

fn extendable<D: ExtendableOutput + Default + Clone + 'static>() -> Box<dyn Hasher> {
    Box::new(State { digest: D::default(), finish: D::finalize_xof_into })
}

/// Starts the hash called `algorithm`, or its HMAC if there is a `key`.
pub fn start(algorithm: &str, key: Option<&[u8]>) -> Option<Box<dyn Hasher>> {
    match algorithm {
        "md5" => hash_or_hmac::<md5::Md5>(key),
        "ripemd160" => hash_or_hmac::<ripemd::Ripemd160>(key),
        "sha1" => hash_or_hmac::<sha1::Sha1>(key),
        "sha224" => hash_or_hmac::<sha2::Sha224>(key),
        "sha256" => Some(assembled(ring::hmac::HMAC_SHA256, key)),
        "sha384" => Some(assembled(ring::hmac::HMAC_SHA384, key)),
        "sha512" => Some(assembled(ring::hmac::HMAC_SHA512, key)),
        "sha512-224" => hash_or_hmac::<sha2::Sha512_224>(key),
        "sha512-256" => hash_or_hmac::<sha2::Sha512_256>(key),
        "sha3-224" => hash_or_hmac::<sha3::Sha3_224>(key),
        "sha3-256" => hash_or_hmac::<sha3::Sha3_256>(key),
        "sha3-384" => hash_or_hmac::<sha3::Sha3_384>(key),
        "sha3-512" => hash_or_hmac::<sha3::Sha3_512>(key),
        "keccak-224" => hash_or_hmac::<sha3::Keccak224>(key),
        "keccak-256" => hash_or_hmac::<sha3::Keccak256>(key),
        "keccak-384" => hash_or_hmac::<sha3::Keccak384>(key),
        "keccak-512" => hash_or_hmac::<sha3::Keccak512>(key),
        "blake2b512" => hash_or_hmac::<blake2::Blake2b512>(key),
        "blake2s256" => hash_or_hmac::<blake2::Blake2s256>(key),
        "shake128" if key.is_none() => Some(extendable::<sha3::Shake128>()),
        "shake256" if key.is_none() => Some(extendable::<sha3::Shake256>()),
        _ => None,
    }
}
