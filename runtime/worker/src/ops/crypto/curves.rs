//! ECDSA and ECDH. Points are in SEC 1 form, and an op that is given a bad key returns no bytes.

use std::marker::PhantomData;

use deno_core::op2;
use ecdsa::elliptic_curve::generic_array::ArrayLength;
use ecdsa::elliptic_curve::point::AffineCoordinates;
use ecdsa::elliptic_curve::sec1::{FromEncodedPoint, ModulusSize, ToEncodedPoint};
use ecdsa::elliptic_curve::{AffinePoint, CurveArithmetic, FieldBytes, FieldBytesSize, NonZeroScalar, PublicKey};
use ecdsa::hazmat::{sign_prehashed, verify_prehashed};
use ecdsa::{PrimeCurve, Signature, SignatureSize};

const P521_BYTES: usize = 66;

trait Curve {
    fn generate(&self) -> Option<Vec<u8>>;
    fn public(&self, secret: &[u8]) -> Option<Vec<u8>>;
    fn uncompress(&self, point: &[u8]) -> Option<Vec<u8>>;
    fn agree(&self, secret: &[u8], point: &[u8]) -> Option<Vec<u8>>;
    fn sign(&self, secret: &[u8], digest: &[u8]) -> Option<Vec<u8>>;
    fn verify(&self, point: &[u8], digest: &[u8], signature: &[u8]) -> Option<()>;
}

struct Named<C>(PhantomData<C>);

fn curve(name: &str) -> Option<&'static dyn Curve> {
    Some(match name {
        "prime256v1" => &Named::<p256::NistP256>(PhantomData),
        "secp384r1" => &Named::<p384::NistP384>(PhantomData),
        "secp521r1" => &Named::<p521::NistP521>(PhantomData),
        "secp256k1" => &Named::<k256::Secp256k1>(PhantomData),
        _ => return None,
    })
}

/// A digest as a number: cut to the curve's size if longer, padded with zeros if shorter.
fn fit<C: CurveArithmetic>(digest: &[u8]) -> FieldBytes<C> {
    let mut bytes = FieldBytes::<C>::default();
    let kept = digest.len().min(bytes.len());
    let start = bytes.len() - kept;
    bytes[start..].copy_from_slice(&digest[..kept]);
    bytes
}

fn random_scalar<C: CurveArithmetic>() -> Option<NonZeroScalar<C>> {
    loop {
        let mut bytes = FieldBytes::<C>::default();
        getrandom::fill(&mut bytes).ok()?;
        if bytes.len() == P521_BYTES {
            bytes[0] &= 1;
        }
        if let Some(scalar) = NonZeroScalar::from_repr(bytes).into() {
            return Some(scalar);
        }
    }
}

impl<C> Curve for Named<C>
where
    C: PrimeCurve + CurveArithmetic,
    AffinePoint<C>: FromEncodedPoint<C> + ToEncodedPoint<C>,
    FieldBytesSize<C>: ModulusSize,
    SignatureSize<C>: ArrayLength<u8>,
{
    fn generate(&self) -> Option<Vec<u8>> {
        Some(FieldBytes::<C>::from(random_scalar::<C>()?).to_vec())
    }

    fn public(&self, secret: &[u8]) -> Option<Vec<u8>> {
        let key = PublicKey::<C>::from_secret_scalar(&secret.try_into().ok()?);
        Some(key.to_encoded_point(false).as_bytes().to_vec())
    }

    fn uncompress(&self, point: &[u8]) -> Option<Vec<u8>> {
        Some(PublicKey::<C>::from_sec1_bytes(point).ok()?.to_encoded_point(false).as_bytes().to_vec())
    }

    fn agree(&self, secret: &[u8], point: &[u8]) -> Option<Vec<u8>> {
        let secret = NonZeroScalar::<C>::try_from(secret).ok()?;
        let shared: AffinePoint<C> = (PublicKey::<C>::from_sec1_bytes(point).ok()?.to_projective() * *secret).into();
        Some(shared.x().to_vec())
    }

    fn sign(&self, secret: &[u8], digest: &[u8]) -> Option<Vec<u8>> {
        let secret = NonZeroScalar::<C>::try_from(secret).ok()?;
        let (signature, _) = sign_prehashed::<C, _>(&secret, *random_scalar::<C>()?, &fit::<C>(digest)).ok()?;
        Some(signature.to_bytes().to_vec())
    }

    fn verify(&self, point: &[u8], digest: &[u8], signature: &[u8]) -> Option<()> {
        let point = PublicKey::<C>::from_sec1_bytes(point).ok()?.to_projective();
        verify_prehashed::<C>(&point, &fit::<C>(digest), &Signature::from_slice(signature).ok()?).ok()
    }
}

#[op2]
#[buffer]
pub fn op_ec_generate(#[string] name: &str) -> Vec<u8> {
    curve(name).and_then(|curve| curve.generate()).unwrap_or_default()
}

#[op2]
#[buffer]
pub fn op_ec_public(#[string] name: &str, #[buffer] secret: &[u8]) -> Vec<u8> {
    curve(name).and_then(|curve| curve.public(secret)).unwrap_or_default()
}

#[op2]
#[buffer]
pub fn op_ec_uncompress(#[string] name: &str, #[buffer] point: &[u8]) -> Vec<u8> {
    curve(name).and_then(|curve| curve.uncompress(point)).unwrap_or_default()
}

#[op2]
#[buffer]
pub fn op_ec_agree(#[string] name: &str, #[buffer] secret: &[u8], #[buffer] point: &[u8]) -> Vec<u8> {
    curve(name).and_then(|curve| curve.agree(secret, point)).unwrap_or_default()
}

/// A signature is `r` and then `s`, each of the curve's size.
#[op2]
#[buffer]
pub fn op_ec_sign(#[string] name: &str, #[buffer] secret: &[u8], #[buffer] digest: &[u8]) -> Vec<u8> {
    curve(name).and_then(|curve| curve.sign(secret, digest)).unwrap_or_default()
}

#[op2(fast)]
pub fn op_ec_verify(
    #[string] name: &str,
    #[buffer] point: &[u8],
    #[buffer] digest: &[u8],
    #[buffer] signature: &[u8],
) -> bool {
    curve(name).and_then(|curve| curve.verify(point, digest, signature)).is_some()
}
