//! Ed25519 and X25519. An op that is given a bad key returns no bytes.

use deno_core::op2;
use ed25519_compact::x25519;
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

#[op2]
#[buffer]
pub fn op_ed25519_public(#[buffer] seed: &[u8]) -> Vec<u8> {
    Ed25519KeyPair::from_seed_unchecked(seed).map(|pair| pair.public_key().as_ref().to_vec()).unwrap_or_default()
}

#[op2]
#[buffer]
pub fn op_ed25519_sign(#[buffer] seed: &[u8], #[buffer] message: &[u8]) -> Vec<u8> {
    Ed25519KeyPair::from_seed_unchecked(seed).map(|pair| pair.sign(message).as_ref().to_vec()).unwrap_or_default()
}

#[op2(fast)]
pub fn op_ed25519_verify(#[buffer] public: &[u8], #[buffer] message: &[u8], #[buffer] signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&ED25519, public).verify(message, signature).is_ok()
}

/// Not ring's, which takes only secrets that it made itself, and each only once.
#[op2]
#[buffer]
pub fn op_x25519(#[buffer] secret: &[u8], #[buffer] point: &[u8]) -> Vec<u8> {
    let shared =
        x25519::SecretKey::from_slice(secret).and_then(|secret| x25519::PublicKey::from_slice(point)?.dh(&secret));
    shared.map(|shared| shared.to_vec()).unwrap_or_default()
}
